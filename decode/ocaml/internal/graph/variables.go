package graph

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

var _ heap.Narrator = (*Graph)(nil)

// A function is what paths say of some code.
type function struct {
	label string // as in "serve (main.ml:6)"
	own   bool
}

// function describes the code that starts at entry.
func (g *Graph) function(entry core.Addr) function {
	return g.functions.get(entry, func() function {
		where, unit := g.rt.Source(entry), g.names.Closures.Unit(entry)
		name := strings.Trim(where.Function[strings.LastIndexByte(where.Function, '.')+1:], "()")
		source, own := g.names.Closures.Author(entry, g.isUsers())
		if source != nil && source.Parent != nil {
			name, where.File, where.Line = source.Name, source.Span.File, source.Span.Line
		}
		f := function{label: labelOf(name, where.File, where.Line), own: own}
		if where.File == "" {
			f.label = fmt.Sprintf("%s (%s)", cmp.Or(name, "fun"), repr.UnitName(unit))
		}
		return f
	})
}

func labelOf(name, file string, line int) string {
	return fmt.Sprintf("%s (%s:%d)", cmp.Or(name, "fun"), path.Base(file), line)
}

// closureField returns the step to Fields[i] of a closure, counted from a pointer infix words into it.
func (g *Graph) closureField(b repr.Block, i, infix int) string {
	if g.hasEnv {
		start, _ := g.reader.EnvStart(b) // the block has been scanned
		i += start
	}
	layout := g.names.Closures.Captured(b, nil)
	if f := layout.Field(i); f.IsSelectable() {
		return "." + f.Name
	}
	return fmt.Sprintf(".(%d)", i-infix)
}

// instanceVariables returns the fields of an object, or nil if they are not known.
func (g *Graph) instanceVariables(object core.Addr) []types.Field {
	g.typeAt(object, nil)
	methods, err := g.reader.Word(object)
	if all := g.Typed(); all != nil && err == nil {
		return all.InstanceVariables(repr.Word(methods))
	}
	return nil
}

// Variable implements [heap.Narrator].
func (g *Graph) Variable(from core.Addr, i int) (heap.Variable, bool) {
	b, err := g.reader.Block(from)
	switch {
	case err != nil:
	case b.Tag() == repr.ClosureTag:
		f, step := g.function(g.slowCode(b)), g.closureField(b, i, 0)
		name, isNamed := strings.CutPrefix(step, ".")
		isNamed = isNamed && !strings.HasPrefix(name, "(")
		if isNamed {
			step = name
		}
		// The rest of a partial application is another closure of the same function.
		return heap.Variable{Function: f.label, Step: step, Anonymous: strings.HasPrefix(f.label, "fun "), Own: f.own && (isNamed || !g.names.Closures.Layout(b).Applied)}, true
	case g.reader.IsCont(b.Tag()):
		var block heap.Block
		if g.analysis != nil && g.analysis.Scan(&block, from) && i < len(block.Fields) {
			return g.fiberVariable(from, core.Addr(block.Fields[i])), true
		}
	}
	return heap.Variable{}, false
}

// RootVariable implements [heap.Narrator].
func (g *Graph) RootVariable(r heap.Root) heap.Variable {
	if r.Rank == rankStack {
		return g.stackVariables()[r.Addr]
	}
	return heap.Variable{Own: g.ownGlobals[r.Name]}
}

// A Binding is a value that a path such as "serve (main.ml:6) › cache" may start from.
type Binding struct {
	Word repr.Word
	Type *types.Type
}

// Bindings returns each value that a closure or frame of the function with some label
// holds under a name, or by a step such as ".(3)".
func (g *Graph) Bindings(ctx context.Context, label, step string) ([]Binding, error) {
	t, err := g.Typing(ctx)
	if err != nil {
		return nil, err
	}
	var found []Binding
	seen := map[core.Addr]bool{}
	add := func(a core.Addr, v heap.Variable) {
		if v.Function == label && v.Step == step && !seen[a] {
			typ, _ := t.Of(a)
			seen[a], found = true, append(found, Binding{repr.Word(a), typ})
		}
	}
	var b heap.Block
	for _, a := range g.analysis.Addresses() {
		if !g.analysis.Scan(&b, a) || b.Size == 0 || b.Static {
			continue
		}
		if g.reader.IsCont(Tag(&b)) {
			g.eachVariable(g.fiberFrames(a), add)
		} else if Tag(&b) == repr.ClosureTag && g.function(g.code(&b)).label == label {
			for i, w := range b.Fields {
				v, _ := g.Variable(a, i)
				add(core.Addr(w), v)
			}
		}
	}
	g.eachVariable(g.threadFrames, add)
	return found, ctx.Err()
}

// Remark implements [heap.Narrator]. It looks for a Hashtbl whose keys hash alike.
func (g *Graph) Remark(a core.Addr, t heap.Type) string {
	const data, next = 1, 2
	b, err := g.reader.Block(a)
	typ, _ := g.typeAt(a, g.pathTypes.value(int(t)).typ)
	d := g.Describe(a, t)
	if err != nil || typ.Layout().Container != types.Hashtbl && d.Name != "Hashtbl" {
		return ""
	}
	var table, cell heap.Block
	buckets, _ := g.reader.Field(b, data) // a bad word is no block either
	if !g.analysis.Scan(&table, buckets.Addr()) {
		return ""
	}
	var longest, walked int64
	for _, w := range table.Fields {
		var length int64
		for ; walked < d.Elements && g.analysis.Scan(&cell, core.Addr(w)) && len(cell.Fields) == next+1; w = cell.Fields[next] {
			length, walked = length+1, walked+1
		}
		longest = max(longest, length)
	}
	const advice = ", so that a look-up walks a list. Its keys are equal, or differ only in parts that Hashtbl.hash does not reach."
	switch {
	case longest < heap.LongChain || longest*20 < d.Elements:
		return ""
	case longest == d.Elements:
		return "It is degenerate: every entry is in one bucket" + advice
	}
	return fmt.Sprintf("It is degenerate: %s of its entries are in one bucket%s", value.Count(longest), advice)
}
