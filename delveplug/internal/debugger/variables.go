package debugger

import (
	"cmp"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-delve/delve/service/api"
	"golang.org/x/term"

	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// briefBytes is the room for a value among others, as in `args`.
const briefBytes = 200

// brief reports whether the terminal wants one line for each value.
func brief(cfg api.LoadConfig) bool { return !cfg.FollowPointers }

// variable returns v in Delve's form, already rendered.
func variable(v debuginfo.Variable, brief bool) api.Variable {
	// The terminal prints a function's value as it is.
	out := api.Variable{Name: value.Safe(v.Name), Type: value.Safe(cmp.Or(v.Type, "value")), Kind: reflect.Func}
	out.RealType = out.Type
	if brief {
		out.Value = value.Summary(v.Value, briefBytes)
	} else {
		width, _, err := term.GetSize(int(os.Stdout.Fd()))
		if err != nil {
			width = 80
		}
		var text strings.Builder
		_, _ = value.WriteScreen(&text, v.Value, width) // a Builder does not fail
		out.Value = text.String()
	}
	out.Value += Caveat(v)
	if v.Shadowed {
		out.Flags |= api.VariableShadowed
	}
	if _, err := strconv.ParseInt(out.Value, 10, 64); err == nil {
		out.Kind = reflect.Int64 // so that %x works
	}
	return out
}

// Caveat returns what follows a value that was shaped by a guess, and otherwise "".
func Caveat(v debuginfo.Variable) string {
	if guesses := v.Guesses(); len(guesses) > 0 {
		return "  (guessed: " + strings.Join(guesses, ", ") + ")"
	}
	return ""
}

func variables(list []debuginfo.Variable, cfg api.LoadConfig) []api.Variable {
	out := make([]api.Variable, len(list))
	for i, v := range list {
		out[i] = variable(v, brief(cfg))
	}
	return out
}

// evaluate returns the value of an OCaml expression in frame n of a thread.
func (d *Debugger) evaluate(thread, n int, expr string) (debuginfo.Variable, error) {
	stop, err := d.Select(thread, n)
	if err != nil {
		return debuginfo.Variable{}, err
	}
	if stop.Target == nil {
		return debuginfo.Variable{}, errNoOCaml
	}
	return stop.Program.Evaluate(expr, value.Options{Thread: thread})
}

// Select is Stop, with the names of frame n of a thread in scope.
func (d *Debugger) Select(thread, n int) (*Stop, error) {
	stop, err := d.Stop()
	if err == nil && stop.Target != nil {
		f, _ := d.Frame(thread, n) // a frame of Go is none of ours, and binds no names
		stop.Program.Select(f, func(name string) (debuginfo.Foreign, bool) { return d.foreignWord(thread, n, name) })
	}
	return stop, err
}

// EvalVariable evaluates an expression in the language of the frame, and failing that in the other.
func (d *Debugger) EvalVariable(scope api.EvalScope, expr string, cfg api.LoadConfig) (*api.Variable, error) {
	f, err := d.frame(scope)
	if err != nil {
		return nil, err
	}
	first, second := d.evalForeign, d.evalOCaml
	if f != nil && (f.Lang == stack.OCaml || !d.hasGo() && strings.ContainsAny(expr[:min(1, len(expr))], "$ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
		first, second = second, first
	}
	v, err := first(scope, expr, cfg)
	if err != nil && (f == nil || f.Lang != stack.OCaml || isForeign(expr)) {
		if v, secondErr := second(scope, expr, cfg); secondErr == nil && !isCFunction(v) {
			return v, nil
		}
	}
	return v, err
}

// isForeign reports whether an expression typed in a frame of OCaml may be meant for Delve.
// It must say so, as in C.errno, main.count or RAX: any plain name is OCaml's, even if a
// C library has a variable of that name.
func isForeign(expr string) bool {
	return regexp.MustCompile(`\bC\.\w|^[*(&"]|^(main|runtime)\.|^[A-Z][A-Z0-9]+$`).MatchString(expr)
}

// isCFunction is true of what Delve makes of an OCaml variable called index or time.
func isCFunction(v *api.Variable) bool {
	return v.Kind == reflect.Func && strings.HasPrefix(v.Value, "C.")
}

func (d *Debugger) evalOCaml(scope api.EvalScope, expr string, cfg api.LoadConfig) (*api.Variable, error) {
	state, err := d.RPCClient.GetState()
	if err != nil {
		return nil, err
	}
	v, err := d.evaluate(state.CurrentThread.ID, scope.Frame, expr)
	if err != nil {
		return nil, err
	}
	out := variable(v, brief(cfg))
	return &out, nil
}

func (d *Debugger) evalForeign(scope api.EvalScope, expr string, cfg api.LoadConfig) (*api.Variable, error) {
	f, err := d.foreignFrame(scope)
	if err != nil {
		return nil, err
	}
	v, err := d.RPCClient.EvalVariable(f.scope, expr, cfg)
	if err != nil {
		return nil, err
	}
	return &f.decode([]api.Variable{*v}, brief(cfg))[0], nil
}

// ListFunctionArgs returns a frame's arguments.
func (d *Debugger) ListFunctionArgs(scope api.EvalScope, cfg api.LoadConfig) ([]api.Variable, error) {
	return d.list(scope, cfg, debuginfo.Contents.Arguments, d.RPCClient.ListFunctionArgs)
}

// ListLocalVariables returns what else a frame holds.
func (d *Debugger) ListLocalVariables(scope api.EvalScope, cfg api.LoadConfig) ([]api.Variable, error) {
	return d.list(scope, cfg, debuginfo.Contents.Locals, d.RPCClient.ListLocalVariables)
}

// A lister is one of Delve's lists of a frame's variables.
type lister func(api.EvalScope, api.LoadConfig) ([]api.Variable, error)

func (d *Debugger) list(scope api.EvalScope, cfg api.LoadConfig, ours func(debuginfo.Contents) []debuginfo.Variable, theirs lister) ([]api.Variable, error) {
	if f, err := d.frame(scope); err == nil && f != nil && f.Lang == stack.OCaml {
		return variables(ours(*f), cfg), nil
	}
	f, err := d.foreignFrame(scope)
	if err != nil {
		return nil, err
	}
	vars, err := theirs(f.scope, cfg)
	return f.decode(vars, brief(cfg)), err
}

// ListScopeRegisters is Delve's.
func (d *Debugger) ListScopeRegisters(scope api.EvalScope, floats bool) (api.Registers, error) {
	scope, err := d.delveScope(scope)
	if err != nil {
		return nil, err
	}
	return d.RPCClient.ListScopeRegisters(scope, floats)
}
