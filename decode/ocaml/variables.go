package ocaml

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/graph"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typing"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/lazy"
)

// typing returns the types of all reachable blocks.
func (t *Target) typing(ctx context.Context) (*typing.Typing, error) {
	if _, err := t.Heap(ctx); err != nil {
		return nil, err
	}
	return t.graph.Typing(ctx)
}

// typeAt gives an untyped reference the type that the whole heap has for its block. That takes
// an analysis, so it is not tried for a block without fields, or where nothing could come of it.
func (t *Target) typeAt(ref view.Ref) view.Ref {
	b, err := t.rt.Reader().Block(ref.Word.Addr())
	hasSources := t.names().HasOwnFiles() || len(t.names().Env().Pins()) > 0
	if err != nil || ref.Word.IsInt() || ref.Flat || ref.Decoded != nil || !b.Tag().Scanned() && b.Tag() != repr.DoubleArrayTag || !hasSources {
		return ref
	}
	all, err := t.typing(context.Background())
	if err != nil {
		t.proc.Observer().Remarkf("the type at %v is not known, as the heap cannot be analysed: %v", b.Addr, err)
		return ref
	}
	typ, guess := all.Of(b.Addr)
	if guess {
		t.proc.Observer().Remarkf("the type %v is a guess: no other type of the program fits the block at %v", typ, b.Addr)
	}
	ref.Type = cmp.Or(typ, ref.Type)
	return ref
}

// variables returns what is known of the fields of a closure or an object of some type, by their
// index in the whole block. Only the heap's analysis can tell those of an object that inherits.
func (t *Target) variables(b repr.Block, typ *types.Type) []types.Field {
	if b.Tag().IsFunction() {
		l := t.program.closures.Captured(b, typ)
		return append(make([]types.Field, l.First), l.Fields...)
	}
	if t.graph != nil {
		if all := t.graph.Typed(); all != nil {
			methods, _ := t.rt.Reader().Field(b, 0) // a bad word has no class either
			return all.InstanceVariables(methods)
		}
	}
	return t.program.closures.Class(b, nil).Fields
}

// fromFunction matches a path that starts at a function, as in "serve (main.ml:6) › ctx.cache".
// A plain > will do for the arrow.
var fromFunction = lazy.Regexp(`^\s*(\S+ \([^()\s]+\))\s*[›>]\s*(\.\(\d+\)|[\pL_][\pL\d_']*)(.*)$`)

// laterFunction matches the arrow before a variable of a closure that the path has reached.
var laterFunction = lazy.Regexp(`("(?:[^"\\]|\\.)*")|\s*[›>]\s*\.?`)

// bindings keeps what the start of each path has been found to stand for, since that takes a pass over the heap.
type bindings map[[2]string][]graph.Binding

func (t *Target) bindingsOf(ctx context.Context, function, variable string) ([]graph.Binding, error) {
	key := [2]string{function, variable}
	if found, ok := t.bindings[key]; ok {
		return found, nil
	}
	found, err := t.graph.Bindings(ctx, function, variable)
	if err == nil {
		t.bindings[key] = found
	}
	return found, err
}

// cutFunction turns such a path into an expression that starts at the variable's address.
// It returns any other text as it is, and nil.
func (t *Target) cutFunction(text string) (expr string, start *graph.Binding, err error) {
	var parts []string
	if strings.ContainsAny(text, "›>") { // compiling the pattern is a large part of a short command
		parts = fromFunction().FindStringSubmatch(text)
	}
	if parts == nil {
		return text, nil, nil
	}
	function, variable, rest := parts[1], parts[2], parts[3]
	ctx := context.Background()
	a, err := t.Heap(ctx)
	if err != nil {
		return "", nil, err
	}
	found, err := t.bindingsOf(ctx, function, variable)
	if err != nil {
		return "", nil, err
	}
	if len(found) == 0 {
		return "", nil, fmt.Errorf("no closure or frame of %s holds %s; top and why show the paths that exist", function, variable)
	}
	best := found[0]
	if len(found) > 1 {
		tree, err := a.Tree(ctx)
		if err != nil {
			return "", nil, err
		}
		best = slices.MaxFunc(found, func(a, b graph.Binding) int {
			x, _ := tree.Retained(a.Word.Addr())
			y, _ := tree.Retained(b.Word.Addr())
			return cmp.Compare(x, y)
		})
		t.proc.Observer().Remarkf("%s stands for %s; taking the one that retains most, at %v",
			function+heap.Within+variable, value.Plural(len(found), "value"), best.Word.Addr())
	}
	rest = laterFunction().ReplaceAllStringFunc(rest, func(match string) string {
		if strings.HasPrefix(match, `"`) {
			return match
		}
		return "."
	})
	return best.Word.Addr().String() + rest, &best, nil
}
