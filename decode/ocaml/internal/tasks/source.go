package tasks

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// This file reads in a function's source, where there is a .cmt, what memory cannot tell.

// nameBySource completes the name of an anonymous function that makes no call, and so has none in the frame tables.
func (f *finder) nameBySource(fn *function) {
	source, unit := f.Closures.Function(fn.PC)
	if source == nil {
		return
	}
	fn.File, fn.Line = source.Span.File, source.Span.Line
	module := repr.UnitName(unit.Name)
	if fn.Function != module+".(fun)" {
		return
	}
	name := ".(fun)"
	for outer := source.Parent; outer != nil && outer.Parent != nil; outer = outer.Parent {
		if outer.Name != "" {
			name = "." + outer.Name + name
		}
	}
	fn.Function = module + name
}

// spelling returns a variable, or a field of one, as the source writes it. It is "" for anything else.
func spelling(e *typedtree.Expr) string {
	switch {
	case e == nil:
	case e.Kind == typedtree.Local && e.Name != "":
		return e.Var.Name + "." + e.Name
	case e.Kind == typedtree.Local:
		return e.Var.Name
	case e.Kind == typedtree.Global:
		return e.Name
	case e.Kind == typedtree.Field && spelling(e.Args[0]) != "":
		return spelling(e.Args[0]) + "." + e.Name
	}
	return ""
}

// callOf returns the last part of the name of the function that e applies, and the arguments.
func callOf(e *typedtree.Expr) (name string, args []*typedtree.Expr) {
	if e.Kind != typedtree.Apply {
		return "", nil
	}
	function, args := e.Call()
	name = spelling(function)
	return name[strings.LastIndexByte(name, '.')+1:], args
}

// subject returns the variable that is passed, together with the anonymous function of c, to
// one of the named functions: "upstream" for the function in "upstream >>= fun x -> ...".
func (f *finder) subject(c closure, functions ...string) (name string) {
	source := f.Closures.Layout(c.block).Source
	if source == nil || source.Parent == nil {
		return ""
	}
	source.Parent.Walk(func(e *typedtree.Expr) {
		function, args := callOf(e)
		i := slices.IndexFunc(args, func(arg *typedtree.Expr) bool { return arg != nil && arg.Func == source })
		if i < 0 || len(args) < 2 || !slices.Contains(functions, function) {
			return
		}
		if i == 0 {
			name = spelling(args[1])
		} else {
			name = spelling(args[i-1])
		}
	})
	return name
}

// unlocks returns the mutexes that a function unlocks, itself or in those within it, without locking them.
func unlocks(source *typedtree.Func) (mutexes []*typedtree.Expr) {
	var locked []string
	for _, e := range source.AllExprs() {
		if e.Kind != typedtree.Apply {
			continue
		}
		switch function, args := e.Call(); {
		case len(args) != 1 || spelling(args[0]) == "":
		case spelling(function) == "Lwt_mutex.lock":
			locked = append(locked, spelling(args[0]))
		case spelling(function) == "Lwt_mutex.unlock":
			mutexes = append(mutexes, args[0])
		}
	}
	return slices.DeleteFunc(mutexes, func(m *typedtree.Expr) bool { return slices.Contains(locked, spelling(m)) })
}

// noteUnlocks records the guess that an edge holds each mutex that its closure is going to unlock.
func (f *finder) noteUnlocks(c closure, e int32) {
	if !f.usesMutexes {
		return
	}
	if c.layout == nil {
		c.layout = f.Closures.Layout(c.block)
		if c.layout.Source != nil {
			c.unlocks = unlocks(c.layout.Source)
		}
	}
	for _, mutex := range c.unlocks {
		if w, ok := f.evaluate(mutex, c); ok {
			f.holders[w] = append(f.holders[w], holder{edge: e, guess: true})
			f.names[w] = spelling(mutex)
		}
	}
}

// evaluate returns the value, in a closure, of an expression that has a spelling.
func (f *finder) evaluate(e *typedtree.Expr, c closure) (repr.Word, bool) {
	switch {
	case e.Kind == typedtree.Field:
		record, ok := f.evaluate(e.Args[0], c)
		b, err := f.r.Pointee(record)
		if !ok || err != nil || e.Layout != typedtree.Boxed {
			return 0, false
		}
		w, err := f.r.Field(b, int(e.Int))
		return w, err == nil
	case e.Kind == typedtree.Global:
		return f.global(e.Name)
	case e.Var.Global:
		return f.global(repr.UnitName(c.layout.Unit) + "." + spelling(e))
	}
	i := slices.IndexFunc(c.layout.Fields, func(field types.Field) bool { return field.Name == spelling(e) })
	w, err := f.r.Field(c.whole, c.layout.First+i)
	return w, i >= 0 && err == nil
}

func (f *finder) global(name string) (repr.Word, bool) {
	w, known := f.globals[name]
	if !known {
		if value, _, ok := f.Global(name); ok {
			w = value
		}
		f.globals[name] = w
	}
	return w, w != 0
}
