package threads

import "github.com/camlscope/camlscope/core"

// A Handle finds a thread's place in the runtime again, in a process that runs
// on between reads. It spares each sample a search of all domains and threads.
type Handle struct {
	Domain    int
	record    core.Addr // 0 in OCaml 4
	systhread core.Addr // 0 without the Thread library
}

// HandleOf returns the runtime's thread whose C frames lie between low and high.
func (r *Stacks) HandleOf(low, high core.Addr) (Handle, bool) {
	const glueFrame = 256 // the link to OCaml lies just below the C frame that entered it
	domains, _ := r.Domains()
	for _, d := range domains {
		systhreads, _ := r.Systhreads(d) // the ring may be changing; those found will do
		for _, t := range systhreads {
			if a := t.onSystemStack(); low-glueFrame <= a && a <= high {
				return Handle{Domain: d.ID, record: d.Record, systhread: t.Addr}, true
			}
		}
	}
	return Handle{}, false
}

// Current joins t to what the runtime has saved for it by now.
func (r *Stacks) Current(h Handle, t core.Thread) Thread {
	var d *Domain
	if r.Multicore() {
		d = r.readDomain(h.record, h.Domain)
	} else {
		d, _ = r.readSoleDomain()
	}
	if d == nil {
		return Thread{Thread: t}
	}
	systhread := &Systhread{Addr: h.systhread, Active: true, Saved: d.Saved}
	if h.systhread != 0 && h.systhread != r.activeThread(d) {
		systhread.Active, systhread.Saved = false, r.savedByThread(r.Peek(), h.systhread)
	}
	return Thread{Thread: t, Domain: d, Systhread: systhread}
}
