package debugger

import (
	"reflect"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
)

// An editor expands values step by step, so it gets trees where the terminal gets text.

// treeConfig is how much of a C or Go variable is read.
func treeConfig() api.LoadConfig {
	return api.LoadConfig{FollowPointers: true, MaxVariableRecurse: 2, MaxStringLen: 256, MaxArrayValues: 64, MaxStructFields: -1}
}

// Arguments returns the arguments of frame n of a thread, in any language.
func (d *Debugger) Arguments(thread, n int) ([]decode.Variable, error) {
	return d.trees(thread, n, decode.Frame.Arguments, d.RPCClient.ListFunctionArgs)
}

// Locals returns its other variables.
func (d *Debugger) Locals(thread, n int) ([]decode.Variable, error) {
	return d.trees(thread, n, decode.Frame.Locals, d.RPCClient.ListLocalVariables)
}

func (d *Debugger) trees(thread, n int, ours func(decode.Frame) []decode.Variable, theirs lister) ([]decode.Variable, error) {
	if f, err := d.Frame(thread, n); err == nil && f.Lang == stack.OCaml {
		return ours(f), nil
	}
	scope, err := d.threadScope(thread, n)
	if err != nil {
		return nil, nil //nolint:nilerr // a frame that Delve cannot reach has no variables to show
	}
	vars, _ := theirs(scope, treeConfig()) // nor has one without DWARF
	list := make([]decode.Variable, len(vars))
	for i := range vars {
		list[i] = d.tree(&vars[i])
	}
	return list, nil
}

// threadScope selects a thread, and returns Delve's scope for its frame n.
func (d *Debugger) threadScope(thread, n int) (api.EvalScope, error) {
	if _, err := d.RPCClient.SwitchThread(thread); err != nil {
		return api.EvalScope{}, err
	}
	return d.delveScope(api.EvalScope{GoroutineID: -1, Frame: n})
}

// Expression evaluates an expression of OCaml, C or Go in frame n of a thread.
func (d *Debugger) Expression(thread, n int, expr string) (decode.Variable, error) {
	ours, err := d.Evaluate(thread, n, expr)
	if f, frameErr := d.Frame(thread, n); err == nil && frameErr == nil && f.Lang == stack.OCaml {
		return ours, nil
	}
	if scope, scopeErr := d.threadScope(thread, n); scopeErr == nil {
		if v, evalErr := d.RPCClient.EvalVariable(scope, expr, treeConfig()); evalErr == nil {
			return d.tree(v), nil
		}
	}
	return ours, err
}

func (d *Debugger) tree(v *api.Variable) decode.Variable {
	out := decode.Variable{Name: v.Name, Type: v.Type}
	if decoded, ok := d.foreignValue(v); ok {
		out.Value = decoded
		return out
	}
	out.Value.Text = value.Safe(v.SinglelineString())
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
