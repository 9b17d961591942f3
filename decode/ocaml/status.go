package ocaml

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
)

// A statusReader puts into words what each thread is and does, and collects
// the locks that this mentions.
type statusReader struct {
	*Target
	locks   []stack.Lock
	mutexes map[core.Addr]string // the names found so far
}

func (t *Target) newStatusReader() *statusReader {
	s := &statusReader{Target: t, mutexes: map[core.Addr]string{}}
	domains, _ := t.rt.Domains() // the threads' error says the same
	for _, d := range domains {
		if holder, exists := t.rt.LockHolder(d); exists {
			s.locks = append(s.locks, stack.Lock{Name: s.runtimeLock(d), Thread: holder})
		}
	}
	return s
}

func (s *statusReader) runtimeLock(d *threads.Domain) string {
	if !s.rt.AtLeast(5, 0) {
		return "the runtime lock"
	}
	return fmt.Sprintf("the runtime lock of domain %d", d.ID)
}

func (s *statusReader) read(t threads.Thread, out *stack.Thread) {
	stop := s.rt.StatusOf(t)
	collection := s.rt.CollectionOf(stop)
	var role []string
	if t.Domain != nil && s.rt.AtLeast(5, 0) {
		role = append(role, fmt.Sprintf("domain %d", t.Domain.ID))
	}
	switch {
	case t.Systhread != nil && t.Systhread.Addr != 0:
		role = append(role, fmt.Sprintf("systhread %d", t.Systhread.ID))
	case t.IsBackup():
		role, out.Idle = append(role, "backup"), collection == threads.NoCollection
	case s.rt.IsTick(t, stop):
		role, out.Idle = append(role, "tick"), true
	}
	out.Role = strings.Join(role, ", ")
	out.Idle = out.Idle && t.Signal == nil
	switch {
	case t.ID == 0 && len(s.proc.Partial()) > 0:
		out.State = "known only to the runtime"
	case t.ID == 0: // it has frames, so it did start
		out.State = "ended"
	case !out.Idle:
		out.State, out.Wait = state(t, stop, collection), s.wait(t, stop)
	}
	if s.holdsUpWorld(t) {
		out.State += ", and keeps the other domains from stopping the world"
	}
}

func state(t threads.Thread, stop threads.Status, collection threads.Collection) string {
	const nearStackEnd = 64 << 10
	sp := t.Regs.SP
	switch {
	case t.Signal != nil && t.Signal.Fault && t.Signal.Name == "SIGSEGV" && sp+repr.WordSize-t.Signal.Addr < nearStackEnd:
		return "out of stack"
	case collection != threads.NoCollection:
		return "in " + collection.String()
	case slices.ContainsFunc(stop.Frames, func(f threads.Frame) bool { return f.Signal }):
		return "in a signal handler"
	}
	return map[threads.Activity]string{
		threads.InC:       "in C",
		threads.InNoalloc: "in a noalloc call",
		threads.InGlue:    "between OCaml and C",
		threads.InOCaml:   "running OCaml code",
	}[stop.Activity]
}

func (s *statusReader) wait(t threads.Thread, stop threads.Status) *stack.Wait {
	w := s.rt.WaitOf(t, stop)
	out := &stack.Wait{Thread: w.Thread, Abandoned: w.Abandoned}
	switch w.Kind {
	case threads.NoWait:
		return nil
	case threads.RuntimeWait:
		out.For = s.runtimeLock(t.Domain)
	case threads.WorldWait:
		out.For = s.lateDomains(w.Late) + " to stop, in order to stop the world"
	case threads.ConditionWait:
		out.For = "a condition"
	case threads.JoinWait:
		out.For = fmt.Sprintf("thread %d to end", w.Thread)
	case threads.ChannelWait:
		out.For = "the channel lock at " + w.Addr.String()
	case threads.MutexWait:
		out.For = "mutex " + s.mutexName(w.Addr)
	}
	if lock := (stack.Lock{Name: out.For, Thread: w.Thread}); w.Addr != 0 && w.Thread != 0 && !slices.Contains(s.locks, lock) {
		s.locks = append(s.locks, lock)
	}
	return out
}

// lateDomains names domains, each with the C function that keeps it from stopping.
func (s *statusReader) lateDomains(late []*threads.Domain) string {
	all, _ := s.rt.Threads() // the report says what is lost
	var names []string
	for _, d := range late {
		name := fmt.Sprintf("domain %d", d.ID)
		holder, _ := s.rt.LockHolder(d)
		if i := slices.IndexFunc(all, func(t threads.Thread) bool { return t.ID == holder && holder != 0 }); i >= 0 {
			name += fmt.Sprintf(" (thread %d%s)", holder, s.outermostC(s.rt.StatusOf(all[i])))
		}
		names = append(names, name)
	}
	return strings.Join(names, " and ")
}

// outermostC returns ", in NAME" for the C function that OCaml has called, or "".
func (s *statusReader) outermostC(stop threads.Status) string {
	for _, f := range slices.Backward(stop.Frames) {
		if f.Kind == code.C {
			return ", in " + lang.CName(s.proc, f.Site())
		}
	}
	return ""
}

// holdsUpWorld reports whether another thread waits for t's domain to stop, and t holds its lock.
func (s *statusReader) holdsUpWorld(t threads.Thread) bool {
	if t.Domain == nil || !t.Domain.Late {
		return false
	}
	all, _ := s.rt.Threads()
	holder, _ := s.rt.LockHolder(t.Domain)
	return holder == t.ID && slices.ContainsFunc(all, func(other threads.Thread) bool {
		return s.rt.WaitOf(other, s.rt.StatusOf(other)).Kind == threads.WorldWait
	})
}

// mutexName names a pthread_mutex_t by its C symbol, by the global that holds
// it, or else by its address.
func (s *statusReader) mutexName(mutex core.Addr) string {
	name, ok := s.mutexes[mutex]
	if !ok {
		if symbol, ok := s.proc.SymbolAt(mutex); ok && symbol.Addr == mutex {
			return core.Demangle(symbol.Name)
		}
		name = cmp.Or(s.mutexPath(mutex), mutex.String())
		s.mutexes[mutex] = name
	}
	return name
}

// A mutex is looked for this far from the globals: in a record in a submodule, say.
const mutexDepth, mutexBreadth = 2, 16

// mutexPath returns an expression for the Mutex.t that wraps mutex, or "".
func (s *statusReader) mutexPath(mutex core.Addr) string {
	units, _ := s.rt.Units() // a name is a convenience
	for _, u := range slices.Backward(units) {
		block := s.findMutex(u.Block, mutex, mutexDepth+1, math.MaxInt)
		if block == 0 && s.rt.Flambda() {
			block = s.findLiftedMutex(u, mutex)
		}
		if block == 0 {
			continue
		}
		globals, _ := s.Globals(func(unit string) bool { return unit == repr.UnitName(u.Name) })
		for depth := range mutexDepth + 1 {
			for _, g := range globals {
				if steps, ok := stepsTo(g.Value, block, depth); ok {
					return g.Path + steps
				}
			}
		}
	}
	return ""
}

// findLiftedMutex is findMutex for the values that flambda keeps outside a unit's block.
func (s *statusReader) findLiftedMutex(u code.Unit, mutex core.Addr) core.Addr {
	for _, slot := range s.rt.StaticSlots(u) {
		if block := s.findMutex(s.rt.Peek().Addr(slot), mutex, mutexDepth, mutexBreadth); block != 0 {
			return block
		}
	}
	return 0
}

// findMutex returns the custom block near a that wraps mutex, or 0.
func (s *statusReader) findMutex(a, mutex core.Addr, depth, breadth int) core.Addr {
	r := s.rt.Reader()
	b, err := r.Block(a)
	if err != nil {
		return 0
	}
	if b.Tag() == repr.CustomTag {
		if payload, err := r.Field(b, 1); err == nil && payload.Addr() == mutex {
			return a
		}
	}
	for i := 0; depth > 0 && r.Ordinary(b.Tag()) && i < min(b.Wosize(), breadth); i++ {
		if w, err := r.Field(b, i); err == nil && !w.IsInt() {
			if found := s.findMutex(w.Addr(), mutex, depth-1, mutexBreadth); found != 0 {
				return found
			}
		}
	}
	return 0
}

// stepsTo returns the end of an expression that leads from v to a block.
func stepsTo(v value.Value, block core.Addr, depth int) (string, bool) {
	if v.Addr == block || depth == 0 || v.Children == nil {
		return "", v.Addr == block
	}
	next := v.Children(0)
	for range mutexBreadth {
		child, more := next()
		if !more {
			break
		}
		if steps, ok := stepsTo(child.Value, block, depth-1); ok && child.Step != "" {
			return child.Step + steps, true
		}
	}
	return "", false
}
