package decode

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/rt"
	"github.com/camlscope/camlscope/decode/stack"
)

// A statusReader puts into words what each thread is and does, and collects
// the locks that this mentions.
type statusReader struct {
	*Target
	locks   []stack.Lock
	mutexes map[core.Addr]string // expressions for those that globals hold; nil until needed
}

func (t *Target) newStatusReader() *statusReader {
	s := &statusReader{Target: t}
	domains, _ := t.rt.Domains() // the threads' error says the same
	for _, d := range domains {
		if holder, exists := t.rt.LockHolder(d); exists {
			s.locks = append(s.locks, stack.Lock{Name: s.runtimeLock(d), Thread: holder})
		}
	}
	return s
}

func (s *statusReader) runtimeLock(d *rt.Domain) string {
	if !s.rt.AtLeast(5, 0) {
		return "the runtime lock"
	}
	return fmt.Sprintf("the runtime lock of domain %d", d.ID)
}

func (s *statusReader) read(t rt.Thread, out *stack.Thread) {
	stop := s.rt.StopOf(t)
	collection := s.rt.CollectionOf(stop)
	var role []string
	if t.Domain != nil && s.rt.AtLeast(5, 0) {
		role = append(role, fmt.Sprintf("domain %d", t.Domain.ID))
	}
	switch {
	case t.Systhread != nil && t.Systhread.Addr != 0:
		role = append(role, fmt.Sprintf("systhread %d", t.Systhread.ID))
	case t.IsBackup():
		role, out.Idle = append(role, "backup"), collection == rt.NoCollection
	case s.rt.IsTick(t, stop):
		role, out.Idle = append(role, "tick"), true
	}
	out.Role = strings.Join(role, ", ")
	if out.Idle = out.Idle && t.Signal == nil; !out.Idle {
		out.State, out.Wait = state(t, stop, collection), s.wait(t, stop)
	}
}

func state(t rt.Thread, stop rt.Stop, collection rt.Collection) string {
	const nearStackEnd = 64 << 10
	sp := t.Regs.SP
	switch {
	case t.Signal != nil && t.Signal.Fault && t.Signal.Name == "SIGSEGV" && sp+wordSize-t.Signal.Addr < nearStackEnd:
		return "out of stack"
	case collection != rt.NoCollection:
		return "in " + collection.String()
	case slices.ContainsFunc(stop.Frames, func(f rt.Frame) bool { return f.Signal }):
		return "in a signal handler"
	}
	return map[rt.Activity]string{
		rt.InC:       "in C",
		rt.InNoalloc: "in a noalloc call",
		rt.InGlue:    "between OCaml and C",
		rt.InOCaml:   "running OCaml code",
	}[stop.Activity]
}

func (s *statusReader) wait(t rt.Thread, stop rt.Stop) *stack.Wait {
	w := s.rt.WaitOf(t, stop)
	out := &stack.Wait{Thread: w.Thread}
	out.Abandoned = w.Thread != 0 && !slices.ContainsFunc(s.proc.Threads(), func(t core.Thread) bool { return t.ID == w.Thread })
	switch w.Kind {
	case rt.NoWait:
		return nil
	case rt.RuntimeWait:
		out.For = s.runtimeLock(t.Domain)
	case rt.ConditionWait:
		out.For = "a condition"
	case rt.JoinWait:
		out.For = fmt.Sprintf("thread %d to end", w.Thread)
	case rt.ChannelWait:
		out.For = "the channel lock at " + w.Addr.String()
	case rt.MutexWait:
		out.For = "mutex " + s.mutexName(w.Addr)
	}
	if lock := (stack.Lock{Name: out.For, Thread: w.Thread}); w.Addr != 0 && w.Thread != 0 && !slices.Contains(s.locks, lock) {
		s.locks = append(s.locks, lock)
	}
	return out
}

// mutexName names a pthread_mutex_t by its C symbol, by the global that holds
// it, or else by its address.
func (s *statusReader) mutexName(a core.Addr) string {
	if symbol, ok := s.proc.SymbolAt(a); ok && symbol.Addr == a {
		return core.Demangle(symbol.Name)
	}
	if s.mutexes == nil {
		s.mutexes = s.globalMutexes()
	}
	return cmp.Or(s.mutexes[a], a.String())
}

// globalMutexes finds the mutexes that are top-level values.
func (s *statusReader) globalMutexes() map[core.Addr]string {
	names := map[core.Addr]string{}
	return names
}

const wordSize = 8
