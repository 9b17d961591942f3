package debugger

import (
	"errors"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// An editor expands values step by step, so it gets trees where the terminal gets text.

// treeConfig is how much of a C or Go variable is read.
func treeConfig() api.LoadConfig {
	return api.LoadConfig{FollowPointers: true, MaxVariableRecurse: 2, MaxStringLen: 256, MaxArrayValues: 64, MaxStructFields: -1}
}

// Arguments returns the arguments of frame n of a thread, in any language.
func (d *Debugger) Arguments(thread, n int) []debuginfo.Variable {
	return d.trees(thread, n, debuginfo.Contents.Arguments, d.RPCClient.ListFunctionArgs)
}

// Locals returns its other variables.
func (d *Debugger) Locals(thread, n int) []debuginfo.Variable {
	return d.trees(thread, n, debuginfo.Contents.Locals, d.RPCClient.ListLocalVariables)
}

func (d *Debugger) trees(thread, n int, ours func(debuginfo.Contents) []debuginfo.Variable, theirs lister) (list []debuginfo.Variable) {
	if f, err := d.Frame(thread, n); err == nil && f.Lang == stack.OCaml {
		return ours(f)
	}
	// A frame that Delve cannot reach, or that has no DWARF, has no variables to show.
	_ = d.inFrame(thread, n, func(f foreignFrame) error {
		vars, err := theirs(f.scope, treeConfig())
		for i := range vars {
			list = append(list, f.tree(&vars[i]))
		}
		return err
	})
	return list
}

// inFrame calls do with the reader for frame n of a thread, which is selected meanwhile.
func (d *Debugger) inFrame(thread, n int, do func(foreignFrame) error) (err error) {
	state, err := d.RPCClient.GetState()
	if err != nil {
		return err
	}
	if selected := state.CurrentThread.ID; selected != thread {
		if _, err := d.RPCClient.SwitchThread(thread); err != nil {
			return err
		}
		defer func() {
			_, switchErr := d.RPCClient.SwitchThread(selected)
			err = errors.Join(err, switchErr)
		}()
	}
	f, err := d.foreignFrame(api.EvalScope{GoroutineID: -1, Frame: n})
	if err != nil {
		return err
	}
	return do(f)
}

// foreign has Delve evaluate an expression of C or Go.
func (d *Debugger) foreign(thread, n int, expr string) (v *api.Variable, in foreignFrame, err error) {
	err = d.inFrame(thread, n, func(f foreignFrame) error {
		in = f
		v, err = d.RPCClient.EvalVariable(f.scope, expr, treeConfig())
		return err
	})
	return v, in, err
}

// Expression evaluates an expression in the language of frame n of a thread, and failing that in the other.
func (d *Debugger) Expression(thread, n int, expr string) (debuginfo.Variable, error) {
	ours, err := d.evaluate(thread, n, expr)
	if f, frameErr := d.Frame(thread, n); frameErr == nil && f.Lang == stack.OCaml && (err == nil || !isForeign(expr)) {
		return ours, err
	}
	if v, f, err := d.foreign(thread, n, expr); err == nil && !isCFunction(v) {
		return f.tree(v), nil
	}
	return ours, err
}
