package stack

import (
	"path"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
)

// Native returns the native frames of every thread of p, whatever it runs.
func Native(p *core.Process) Report {
	report := Report{Fibers: []Fibers{}}
	u := unwind.New(p)
	for _, t := range p.Threads() {
		thread := NewThread(t)
		var b Builder
		for f, err := range u.Frames(t) {
			b.Add(f.PC, func() []Frame { return Describe(p, &f, C, u.Source(f.Site())) })
			if err != nil {
				thread.Incomplete = err.Error()
			}
		}
		thread.Frames = b.Frames()
		report.Threads = append(report.Threads, thread)
	}
	return report
}

// NewThread returns what the operating system knows of a thread.
func NewThread(t core.Thread) Thread {
	thread := Thread{ID: t.ID, Name: t.Name}
	if s := t.Signal; s != nil {
		thread.Signal = s.Name
		if s.Fault {
			thread.Fault = &s.Addr
		}
	}
	return thread
}

// Describe returns a frame for each of the source locations of f, all but the
// last of which are inlined.
func Describe(p *core.Process, f *unwind.Frame, lang Lang, locations []unwind.Location) []Frame {
	frames := make([]Frame, len(locations))
	for i, loc := range locations {
		frame := &frames[i]
		*frame = Frame{Lang: lang, Function: loc.Function, File: loc.File, Line: loc.Line, PC: f.PC, Inlined: i < len(locations)-1}
		if m := p.ModuleAt(f.PC); m != nil {
			frame.Module, frame.Offset = path.Base(m.Path), f.PC-m.Bias
		}
		if f.Signal {
			frame.Mark = SignalHandler
		}
	}
	return frames
}
