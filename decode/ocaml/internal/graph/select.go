package graph

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unsafe"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// Grouping implements [heap.Grouper], by "closure" and by "type".
func (g *Graph) Grouping(ctx context.Context, _ *heap.Analysis, by string) (heap.Grouping, error) {
	switch by {
	case "closure":
		return heap.Grouping{
			Key: func(b *heap.Block) (uint64, bool) {
				if Tag(b) != repr.ClosureTag {
					return 0, false
				}
				return uint64(g.code(b)), true
			},
			Name: func(code uint64, _ core.Addr) string { return g.source(core.Addr(code)) },
		}, nil
	case "type":
		return g.byType(ctx)
	}
	return heap.Grouping{}, fmt.Errorf("blocks cannot be grouped by %s; use kind, shape, closure or type", by)
}

// byType groups the untyped blocks by shape. A type that is only guessed counts as untyped.
func (g *Graph) byType(ctx context.Context) (heap.Grouping, error) {
	const guessed, untyped = 1 << 32, 2 << 32
	t, err := g.Typing(ctx)
	return heap.Grouping{
		Key: func(b *heap.Block) (uint64, bool) {
			switch n, guess := t.Number(b.Addr); {
			case n == 0:
				return untyped | uint64(b.Shape), true
			case guess:
				return guessed | uint64(n), true
			default:
				return uint64(n), true
			}
		},
		Name: func(key uint64, example core.Addr) string {
			switch {
			case key < guessed:
				return t.Name(int(key))
			case key < untyped:
				return heap.Untyped + t.Name(int(key-guessed)) + "?"
			}
			b, _ := g.reader.Block(example) // it has been scanned
			d := g.describe(b)
			if d.Kind == "block" || d.Kind == "custom" {
				return heap.Untyped + d.Shape
			}
			return heap.Untyped + d.Kind
		},
	}, err
}

// Text returns the bytes of a string, and nil for any other block.
func Text(b *heap.Block) []byte {
	if b.Size <= repr.WordSize || Tag(b) != repr.StringTag {
		return nil
	}
	padded := unsafe.Slice((*byte)(unsafe.Pointer(&b.Words[b.Index])), b.Size-repr.WordSize)
	return padded[:max(0, len(padded)-1-int(padded[len(padded)-1]))]
}

// Matcher returns the test for a query's tag, custom block, closure and type.
func (g *Graph) Matcher(ctx context.Context, a *heap.Analysis, q heap.Query) (func(*heap.Block) bool, error) {
	var tests []func(*heap.Block) bool
	if q.Tag != nil {
		tests = append(tests, func(b *heap.Block) bool { return int(Tag(b)) == *q.Tag })
	}
	if q.Custom != "" {
		tests = append(tests, func(b *heap.Block) bool {
			return Tag(b) == repr.CustomTag && header(b).Wosize() > 0 && strings.Contains(g.custom(b).id, q.Custom)
		})
	}
	if q.Closure != "" {
		tests = append(tests, func(b *heap.Block) bool {
			return Tag(b) == repr.ClosureTag && header(b).Wosize() > 0 && mentions(g.source(g.code(b)), q.Closure)
		})
	}
	if q.Type != "" {
		test, err := g.typeTest(ctx, a, q.Type)
		if err != nil {
			return nil, err
		}
		tests = append(tests, test)
	}
	return func(b *heap.Block) bool {
		for _, test := range tests {
			if !test(b) {
				return false
			}
		}
		return true
	}, nil
}

// mentions is strings.Contains, except that line 1 is not found in line 12.
func mentions(source, part string) bool {
	if strings.Contains(part, ".ml") {
		part = path.Base(part) // sources have no folders
	}
	_, line, hasLine := strings.Cut(part, ":")
	if hasLine && line != "" && !strings.HasSuffix(line, ")") {
		part += ")"
	}
	return strings.Contains(source, part)
}

// typeTest leaves out the blocks whose type is only guessed, unless the name ends in a question mark.
func (g *Graph) typeTest(ctx context.Context, a *heap.Analysis, want string) (func(*heap.Block) bool, error) {
	if strings.HasPrefix(want, heap.Untyped) {
		return a.InGroup(ctx, "type", strings.TrimSpace(want))
	}
	t, err := g.Typing(ctx)
	if err != nil {
		return nil, err
	}
	if !t.HasTypes() {
		return nil, errors.New("no block has a known type; give the build's .cmi and .cmt files with --types DIR")
	}
	want, guesses := strings.CutSuffix(strings.TrimSpace(want), "?")
	matches := make([]bool, t.Len())
	for n := 1; n < len(matches); n++ {
		matches[n] = t.Occurs(n) && slices.ContainsFunc(t.Names(n), func(name string) bool { return sameType(name, want) })
	}
	return func(b *heap.Block) bool {
		n, guess := t.Number(b.Addr)
		return matches[n] && (guesses || !guess)
	}, nil
}

// sameType reports whether a user's text names a type. Spacing does not
// matter, and module prefixes may be left out.
func sameType(name, want string) bool {
	words := strings.NewReplacer("(", " ( ", ")", " ) ", ",", " , ", "*", " * ", "->", " -> ")
	return slices.EqualFunc(strings.Fields(words.Replace(name)), strings.Fields(words.Replace(want)), func(have, want string) bool {
		return have == want || strings.HasSuffix(have, "."+want)
	})
}
