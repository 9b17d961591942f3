package lang

import (
	"errors"
	"iter"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// A Detector finds one language's runtime in a process.
type Detector struct {
	// Name is the runtime's name in JSON and in flags, such as "ocaml". [Runtime.Name], put in lower
	// case, starts with it.
	Name string
	// Probe is a cheap test, such as for a symbol. It reports whether Open is worth calling at once.
	Probe func(*core.Process) bool
	// Open finds the runtime, which may take a search of memory. If there is
	// none, its error matches Absent. Any other error refuses a runtime that is there.
	Open   func(*core.Process) (Runtime, error)
	Absent error
}

// Exports returns a probe for any of some symbols.
func Exports(names ...string) func(*core.Process) bool {
	return func(p *core.Process) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			_, ok := p.Lookup(name)
			return ok
		})
	}
}

// Detect yields each runtime in p, or why it is refused, and looks for the next
// only when asked to. Detectors whose probe fails are tried last, and only until
// one finds something. If none does, Detect yields the first detector's error.
func Detect(p *core.Process, detectors []Detector) iter.Seq2[Runtime, error] {
	return func(yield func(Runtime, error) bool) {
		var absent error
		found := false
		try := func(d Detector) (more bool) {
			runtime, err := d.Open(p)
			if errors.Is(err, d.Absent) {
				if d.Name == detectors[0].Name {
					absent = err
				}
				return true
			}
			found = true
			if err != nil {
				return yield(nil, err)
			}
			return yield(runtime, nil)
		}
		var unlikely []Detector
		for _, d := range detectors {
			if !d.Probe(p) {
				unlikely = append(unlikely, d)
			} else if !try(d) {
				return
			}
		}
		for i := 0; i < len(unlikely) && !found; i++ {
			try(unlikely[i])
		}
		if !found {
			yield(nil, absent)
		}
	}
}
