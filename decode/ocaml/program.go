package ocaml

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/closures"
	"github.com/camlscope/camlscope/decode/ocaml/internal/inspect"
	"github.com/camlscope/camlscope/decode/ocaml/internal/lifted"
	"github.com/camlscope/camlscope/decode/ocaml/internal/locals"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/scope"
)

// A program is what outlasts a stop. All the Targets of one process share it.
type program struct {
	latest    *rt.Runtime
	scope     *scope.Scope
	closures  *closures.Index
	locals    *locals.Index
	lifted    *lifted.Index
	functions *inspect.Code
}

func newProgram() *program {
	prog := &program{}
	prog.scope = scope.New(func() scope.Program { return scope.Running(prog.latest) })
	prog.closures = closures.New(func() *rt.Runtime { return prog.latest }, prog.scope)
	prog.locals = locals.New(func() *rt.Runtime { return prog.latest }, prog.scope, prog.closures)
	prog.lifted = lifted.New(func() *rt.Runtime { return prog.latest }, prog.scope, prog.closures)
	return prog
}

// at moves the program to a stop. If the process has loaded a library since the
// last one, its code is read afresh, and only its type files are kept.
func (prog *program) at(p *core.Process) (*Target, error) {
	if prog.latest != nil && prog.latest.Program.RunsIn(p) {
		prog.latest = prog.latest.Program.At(p)
	} else {
		runtime, err := rt.Detect(p)
		if err == nil {
			err = runtime.CheckBuild()
		}
		if err != nil {
			return nil, err
		}
		prog.latest, prog.functions = runtime, inspect.NewCode()
	}
	t := &Target{program: prog, proc: p, rt: prog.latest}
	t.forgetHeap()
	return t, nil
}
