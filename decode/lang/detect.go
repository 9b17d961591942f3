package lang

import (
	"errors"

	"github.com/camlscope/camlscope/core"
)

// A Detector finds one language's runtime in a process.
type Detector struct {
	// Name is the runtime's name in JSON and in flags, such as "ocaml".
	Name string
	// Probe is a cheap test, such as for a symbol. It reports whether Open is worth calling at once.
	Probe func(*core.Process) bool
	// Open finds the runtime, which may take a search of memory. If there is
	// none, its error matches Absent. Any other error refuses a runtime that is there.
	Open   func(*core.Process) (Runtime, error)
	Absent error
}

// Detect returns the runtimes in p, in the order of their detectors. Those whose
// probe fails are tried only if no runtime has turned up.
//
// The error says why a runtime was refused, and may come with others that were
// not. If none is there at all, it is the first detector's.
func Detect(p *core.Process, detectors []Detector) (found []Runtime, err error) {
	var absent error
	open := func(d Detector) {
		runtime, why := d.Open(p)
		switch {
		case why == nil:
			found = append(found, runtime)
		case !errors.Is(why, d.Absent):
			err = errors.Join(err, why)
		case d.Name == detectors[0].Name:
			absent = why
		}
	}
	var unlikely []Detector
	for _, d := range detectors {
		if d.Probe(p) {
			open(d)
		} else {
			unlikely = append(unlikely, d)
		}
	}
	for _, d := range unlikely {
		if found == nil && err == nil {
			open(d)
		}
	}
	if found == nil && err == nil {
		return nil, absent
	}
	return found, err
}
