package debugger

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/debuginfo"
	"github.com/camlscope/camlscope/internal/lazy"
)

// A foreignFrame reads the variables that Delve gives for a frame of C or Go.
type foreignFrame struct {
	*Debugger
	ours   *debuginfo.Frame // nil for a frame of Go
	scope  api.EvalScope    // as Delve numbers the frame
	params []string
}

// foreignFrame returns the reader for a frame that has our number.
func (d *Debugger) foreignFrame(scope api.EvalScope) (foreignFrame, error) {
	ours, err := d.frame(scope)
	if err == nil {
		scope, err = d.delveScope(scope)
	}
	f := foreignFrame{Debugger: d, ours: ours, scope: scope}
	if err == nil && ours != nil {
		args, _ := d.RPCClient.ListFunctionArgs(scope, api.LoadConfig{}) // a frame without DWARF has none
		for _, arg := range args {
			f.params = append(f.params, arg.Name)
		}
	}
	return f, err
}

var inRegister = lazy.Regexp(`^(?:\[\S+ ?\S*\] )?DW_OP_reg(\d+)\S* *$`)

// correct gives an integer in a register of an outer frame the value that our unwinder
// finds. Delve takes rbp for a frame pointer, also where it holds a variable.
func (f foreignFrame) correct(v *api.Variable) {
	m := inRegister().FindStringSubmatch(v.LocationExpr)
	if m == nil || f.ours == nil || f.scope.Frame == 0 || v.Kind < reflect.Int || v.Kind > reflect.Uintptr {
		return
	}
	n, _ := strconv.Atoi(m[1]) // they are digits
	actual, ok := f.ours.Register(n)
	v.Unreadable = ""
	switch {
	case !ok:
		v.Unreadable = "its register is not kept across the call"
	case v.Kind == reflect.Int64 || v.Kind == reflect.Int && v.RealType != "int":
		v.Value = strconv.FormatInt(int64(actual), 10)
	case v.Kind == reflect.Uint64 || v.Kind == reflect.Uintptr || v.Kind == reflect.Uint && v.RealType != "unsigned int":
		v.Value = strconv.FormatUint(actual, 10)
	case v.Kind == reflect.Int32 || v.Kind == reflect.Int:
		v.Value = strconv.Itoa(int(int32(actual)))
	default:
		v.Value = strconv.FormatUint(uint64(uint32(actual)), 10)
	}
}

func word(v *api.Variable) (uint64, bool) {
	if v.Kind < reflect.Int || v.Kind > reflect.Uintptr || v.Unreadable != "" {
		return 0, false
	}
	if n, err := strconv.ParseInt(v.Value, 10, 64); err == nil {
		return uint64(n), true
	}
	n, err := strconv.ParseUint(v.Value, 10, 64)
	return n, err == nil
}

// word returns the word in a variable of the frame, or in a part of one.
func (f foreignFrame) word(v *api.Variable) (debuginfo.Foreign, bool) {
	f.correct(v)
	w, ok := word(v)
	if f.ours == nil {
		return debuginfo.Foreign{Word: w}, ok
	}
	return debuginfo.Foreign{Word: w, Parameter: slices.Index(f.params, v.Name) + 1, Function: f.ours.Function}, ok
}

// value decodes a variable if it holds an OCaml value.
func (f foreignFrame) value(v *api.Variable) (debuginfo.Variable, bool) {
	w, ok := f.word(v)
	// cgo resolves typedefs, so Go's C.value cannot be told from C.long except by what it points to.
	declared, maybe := v.Type == "value" || strings.HasSuffix(v.Type, "._Ctype_value"), strings.HasSuffix(v.Type, "._Ctype_long")
	if !ok || !declared && !maybe || f.ocaml() == nil {
		return debuginfo.Variable{}, false
	}
	decoded := f.ocaml().Foreign(w)
	isBlock := decoded.Value.HasHeader && decoded.Value.Kind != value.Invalid && decoded.Value.Kind != value.Foreign
	return decoded, declared || isBlock
}

// decode rewrites each OCaml value among vars and their children.
func (f foreignFrame) decode(vars []api.Variable, brief bool) []api.Variable {
	for i := range vars {
		v := &vars[i]
		if decoded, ok := f.value(v); ok {
			v.Value, v.Kind = variable(decoded, brief).Value, reflect.Func
		}
		foreignFrame{Debugger: f.Debugger}.decode(v.Children, true)
	}
	return vars
}

// tree returns v as an editor gets it.
func (f foreignFrame) tree(v *api.Variable) debuginfo.Variable {
	if decoded, ok := f.value(v); ok {
		return debuginfo.Variable{Name: v.Name, Type: cmp.Or(decoded.Type, v.Type), Value: decoded.Value}
	}
	out := debuginfo.Variable{Name: v.Name, Type: v.Type, Value: value.Value{Text: value.Safe(v.SinglelineString())}}
	children := v.Children
	if v.Kind == reflect.Pointer && len(children) == 1 && len(children[0].Children) > 0 {
		children = children[0].Children
	}
	if len(children) > 0 {
		// With no syntax, the text is Delve's own and the children are there to expand.
		out.Value = out.Value.Indexed(nil, len(children), func(i int) value.Child {
			return value.Child{Label: children[i].Name, Value: foreignFrame{Debugger: f.Debugger}.tree(&children[i]).Value}
		})
	}
	return out
}

// foreignWord returns the word in a C or Go variable.
func (d *Debugger) foreignWord(thread, n int, name string) (debuginfo.Foreign, bool) {
	v, f, err := d.foreign(thread, n, name)
	if err != nil {
		return debuginfo.Foreign{}, false
	}
	return f.word(v)
}
