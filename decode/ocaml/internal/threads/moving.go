package threads

import (
	"slices"
)

// Moving reports whether the collector may have been moving blocks, or a domain
// handing over its part of the heap. Marking and sweeping move nothing.
func (r *Stacks) Moving() bool {
	domains, _ := r.Domains() // without them there is no heap to read
	return r.Collecting() == Compaction || slices.ContainsFunc(domains, func(d *Domain) bool { return d.Changing }) || r.Promoting()
}

// Promoting reports whether a minor collection may have been copying blocks.
func (r *Stacks) Promoting() bool {
	return r.promoting.Value(func() bool { return !r.AwaitsDomain() && r.seemsToPromote() })
}

// AwaitsDomain reports whether a domain has been asked to stop the world, and has yet to answer.
// Then the last collection is over in every domain, and the next has begun in none.
func (r *Stacks) AwaitsDomain() bool {
	domains, _ := r.Domains() // without them there is no heap to read
	return slices.ContainsFunc(domains, func(d *Domain) bool { return d.Late && !d.Changing })
}

// seemsToPromote judges by where the threads are.
func (r *Stacks) seemsToPromote() bool {
	all, _ := r.Threads() // what is lost is among the missing roots
	moving := r.Collecting() == MinorCollection
	for _, t := range all {
		if !r.Multicore() || t.Domain == nil || t.ID == 0 || t.HasYielded() {
			continue
		}
		s := r.StatusOf(t)
		if s.Activity == InOCaml || s.Activity == InNoalloc && r.CollectionOf(s) == NoCollection && !r.stopsTheWorld(s) {
			// No domain starts to move blocks until all have stopped, and none goes on
			// until all have done. On a busy machine, most of a collection is that wait.
			return false
		}
		moving = moving || r.stopsTheWorld(s)
	}
	return moving
}

// stopsTheWorld reports whether a thread is in a section that all domains run together.
func (r *Stacks) stopsTheWorld(s Status) bool {
	return r.callsPrefix(s, "caml_try_run_on_all_domains", "caml_handle_incoming_interrupts")
}
