package recording

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/camlscope/camlscope/core/sample"
	"github.com/camlscope/camlscope/decode/lang"
)

// A stackTable adds up the samples that have the same sites and labels.
type stackTable struct {
	index   map[stackKey]*entry
	entries []*entry // in the order of their first samples
	bytes   int
	sites   []siteID // of the current sample
	encoded []byte
}

type stackKey struct {
	sites              string // siteIDs as varints, innermost first
	thread             int
	threadName, domain string
	blocked, late      bool
	syscall            string
}

type entry struct {
	stackKey
	samples int64
	weights
}

// weights are what a stack's samples stand for. Those for allocation are in
// bytes, before they are scaled to the runtime's counts.
type weights struct {
	time             time.Duration
	young            classes
	direct, survived float64
}

// The limits that keep memory flat. A program that recurses shows new stacks for ever.
const (
	stackBudget   = 16 << 20
	entryOverhead = 320 // bytes for an entry and its place in the index
)

// find returns the entry for t.sites under key. Past the budget a new stack keeps
// only its ends, and then only its innermost frame.
func (t *stackTable) find(key stackKey) (e *entry, shortened bool) {
	const inner, outer = 8, 4
	if e := t.lookUp(&key); e != nil {
		return e, false
	}
	switch n := len(t.sites); {
	case t.bytes > stackBudget*3/2:
		t.sites, key = append(t.sites[:min(n, 1)], shortenedSite), stackKey{blocked: key.blocked, syscall: key.syscall}
		shortened = true
	case t.bytes > stackBudget && n > inner+outer:
		t.sites = slices.Replace(t.sites, inner, n-outer, shortenedSite)
		shortened = true
	}
	if e := t.lookUp(&key); e != nil {
		return e, shortened
	}
	if t.index == nil {
		t.index = map[stackKey]*entry{}
	}
	e = &entry{stackKey: key}
	t.index[key], t.entries = e, append(t.entries, e)
	t.bytes += len(key.sites) + entryOverhead
	return e, shortened
}

func (t *stackTable) lookUp(key *stackKey) *entry {
	t.encoded = t.encoded[:0]
	for _, id := range t.sites {
		t.encoded = binary.AppendUvarint(t.encoded, uint64(id))
	}
	key.sites = string(t.encoded)
	return t.index[*key]
}

// A thread is what is kept of one between its samples.
type thread struct {
	name string
	last *entry
	// flaws are those of its last sample.
	flaws Counts
}

func (r *recorder) thread(id int) *thread {
	const maxThreads = 1 << 14
	if r.threads[id] == nil {
		if len(r.threads) == maxThreads { // most have ended
			clear(r.threads)
		}
		r.threads[id] = &thread{name: r.target.ThreadName(id)}
	}
	return r.threads[id]
}

// timed handles a sample of time.
func (r *recorder) timed(s *sample.Sample) bool {
	t := r.thread(s.Thread.ID)
	if !s.Repeat {
		r.target.Focus(s)
		r.walk(s)
		if s.Partial && !r.stack.Whole {
			return false
		}
		r.enter(s, t)
	}
	if t.last != nil {
		r.count(t)
		t.last.time += s.Weight
	}
	return true
}

// walk reads the stack of s, on which the target is focused.
func (r *recorder) walk(s *sample.Sample) {
	r.stack = lang.Stack{Sites: r.stack.Sites[:0]}
	r.program.sampler.Walk(s.Thread, &r.stack)
}

// enter makes the stack that has just been walked the last one of t.
func (r *recorder) enter(s *sample.Sample, t *thread) {
	late := r.target.ReadBeyondSample() && s.Late()
	sites := r.stacks.sites[:0]
	if s.InKernel {
		sites = append(sites, kernelSite)
	}
	// A call that repeats directly is kept once. That leaves every function's share as it is.
	for _, site := range slices.Compact(r.stack.Sites) {
		sites = append(sites, r.sites.id(site))
	}
	if !r.stack.Whole {
		sites = append(sites, truncatedSite)
		r.suspect = true
	}
	r.stacks.sites = sites
	var shortened bool
	t.last, shortened = r.stacks.find(stackKey{
		thread: s.Thread.ID, threadName: t.name, domain: r.stack.Domain, blocked: s.Blocked, syscall: s.Syscall, late: late,
	})
	t.flaws = Counts{Truncated: oneIf(!r.stack.Whole), Late: oneIf(late), Shortened: oneIf(shortened)}
}

// count adds a sample with the last stack of t.
func (r *recorder) count(t *thread) {
	t.last.samples++
	r.counts.Samples++
	r.counts.Truncated += t.flaws.Truncated
	r.counts.Late += t.flaws.Late
	r.counts.Shortened += t.flaws.Shortened
}

func oneIf(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// describe names an entry's frames. What the runtime was doing is told by those
// inside the innermost frame of the program: a finaliser is not the collector.
func (r *recorder) describe(e *entry) Stack {
	s := Stack{Samples: e.samples, Labels: Labels{Thread: e.thread, ThreadName: e.threadName, Domain: e.domain, Late: e.late}}
	inRuntime := true
	var wait string
	for encoded := []byte(e.sites); len(encoded) > 0; {
		id, n := binary.Uvarint(encoded)
		encoded = encoded[n:]
		site := &r.sites.sites[id]
		s.Frames = append(s.Frames, site.frames...)
		inRuntime = inRuntime && !slices.ContainsFunc(site.frames, (*Frame).managed)
		if inRuntime && s.Collector == "" {
			wait = cmp.Or(wait, site.wait)
		}
		if inRuntime && (s.Collector == "" || s.Collector == lang.OtherCollection) {
			s.Collector = cmp.Or(site.collector, s.Collector)
		}
	}
	if e.blocked {
		s.Wait = waitOf(wait, s.Collector, e.syscall)
		s.Frames = slices.Insert(s.Frames, 0, r.sites.marker("[waits for "+s.Wait+"]"))
	}
	return s
}

// waitOf completes "waits for", given what the runtime says and the system call.
func waitOf(runtimeWait, collector, syscall string) string {
	switch {
	case syscall == "futex" && runtimeWait != "":
		return runtimeWait
	case syscall == "futex" && collector != "":
		return "the collector"
	case syscall == "":
		return "a page fault or a stop signal"
	}
	return "system call " + syscall
}
