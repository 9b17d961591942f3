package debugger

import (
	"errors"
	"math/big"
	"reflect"
	"strconv"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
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
	_ = d.inFrame(thread, n, func(scope api.EvalScope) error {
		vars, err := theirs(scope, treeConfig())
		for i := range vars {
			list = append(list, d.tree(&vars[i]))
		}
		return err
	})
	return list
}

// inFrame calls do with Delve's scope for frame n of a thread, which is selected meanwhile.
func (d *Debugger) inFrame(thread, n int, do func(api.EvalScope) error) (err error) {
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
	scope, err := d.delveScope(api.EvalScope{GoroutineID: -1, Frame: n})
	if err != nil {
		return err
	}
	return do(scope)
}

// foreign has Delve evaluate an expression of C or Go.
func (d *Debugger) foreign(thread, n int, expr string) (v *api.Variable, err error) {
	err = d.inFrame(thread, n, func(scope api.EvalScope) error {
		v, err = d.RPCClient.EvalVariable(scope, expr, treeConfig())
		return err
	})
	return v, err
}

// Expression evaluates an expression in the language of frame n of a thread, and failing that in the other.
func (d *Debugger) Expression(thread, n int, expr string) (debuginfo.Variable, error) {
	ours, err := d.evaluate(thread, n, expr)
	if f, frameErr := d.Frame(thread, n); err == nil && frameErr == nil && f.Lang == stack.OCaml {
		return ours, nil
	}
	if v, err := d.foreign(thread, n, expr); err == nil && !isCFunction(v) {
		return d.tree(v), nil
	}
	return ours, err
}

func (d *Debugger) tree(v *api.Variable) debuginfo.Variable {
	out := debuginfo.Variable{Name: v.Name, Type: v.Type}
	if decoded, ok := d.foreignValue(v); ok {
		out.Value = decoded
		return out
	}
	out.Value = scalar(v)
	out.Value.Text, out.Value.Literal = value.Safe(v.SinglelineString()), nil
	children := v.Children
	if v.Kind == reflect.Pointer && len(children) == 1 && len(children[0].Children) > 0 {
		children = children[0].Children
	}
	if len(children) > 0 {
		// With no syntax, the text is Delve's own and the children are there to expand.
		out.Value = out.Value.Indexed(nil, len(children), func(i int) value.Child {
			return value.Child{Label: children[i].Name, Value: d.tree(&children[i]).Value}
		})
	}
	return out
}

// scalar returns what a condition can compare of a variable of C or Go.
func scalar(v *api.Variable) value.Value {
	if n, ok := new(big.Int).SetString(v.Value, 10); ok && reflect.Int <= v.Kind && v.Kind <= reflect.Uintptr {
		return value.BigInteger(n)
	}
	f, err := strconv.ParseFloat(v.Value, 64)
	switch {
	case err == nil && (v.Kind == reflect.Float32 || v.Kind == reflect.Float64):
		return value.Float(f)
	case v.Kind == reflect.Bool:
		return value.Bool(v.Value == "true")
	case v.Kind == reflect.String:
		return value.StringFrom([]byte(v.Value))
	}
	return value.Value{}
}
