package threads

import (
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/bytecode"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// TopLevel returns a value that a bytecode unit has defined while its top level
// still runs. Until that ends the value is only on the stack, where the debug
// event of the outermost frame says. It fails for a name that is bound twice,
// since one of the two may be a local.
func (r *Stacks) TopLevel(unit, name string) (repr.Word, bool) {
	threads, _ := r.Threads() // without them, there is no such value
	for _, t := range threads {
		var outermost Frame
		err := r.Walk(t, func(f *Frame) bool {
			if f.Kind == code.Bytecode {
				outermost = *f
			}
			return true
		})
		if err != nil || outermost.PC == 0 || outermost.CFA != outermost.stackHigh {
			continue
		}
		frame, _ := r.FrameAt(outermost.PC) // it has no variables without an event
		named := slices.DeleteFunc(frame.Variables, func(v bytecode.Variable) bool { return v.Name != name })
		if frame.Unit == unit && len(named) == 1 {
			a := outermost.CFA.Add(-int64(named[0].Position) * repr.WordSize)
			w, err := r.Process().Word(a)
			return repr.Word(w), err == nil && a >= outermost.SP
		}
	}
	return 0, false
}
