package graph

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A codeLayout says where closures that start with one code pointer keep that
// of their function.
type codeLayout uint8

const (
	codeFirst codeLayout = iota
	codeThird            // the first is a currying stub
	codeElsewhere
)

// code returns the function of a scanned closure.
func (g *Graph) code(b *heap.Block) core.Addr {
	first := core.Addr(b.Words[b.Index])
	layout := g.codes.get(first, func() codeLayout {
		c, err := g.reader.Closure(blockOf(b))
		if _, _, partial := g.reader.Partial(c); err != nil || partial {
			return codeElsewhere
		} else if c.Code != first {
			return codeThird
		}
		return codeFirst
	})
	switch {
	case layout == codeFirst:
		return first
	case layout == codeThird && header(b).Wosize() >= 3:
		return core.Addr(b.Words[b.Index+2])
	}
	return g.slowCode(blockOf(b))
}

// slowCode returns the function of any closure, or zero. That of a partial
// application is the one applied.
func (g *Graph) slowCode(b repr.Block) core.Addr {
	c, err := g.reader.Closure(b)
	if err != nil {
		return 0
	}
	if function, _, ok := g.reader.Partial(c); ok {
		b, err = g.reader.Block(function.Addr())
		if err == nil {
			c, _ = g.reader.Closure(b)
		}
	}
	return c.Code
}

// source names a function, with its file and line where they are known.
func (g *Graph) source(code core.Addr) string {
	return g.sources.get(code, func() string {
		where := g.rt.Source(code)
		if symbol, ok := g.rt.Process().SymbolAt(code); ok && where.Line == 0 && strings.HasSuffix(where.Name(), ".(fun)") {
			return where.Name() + " (" + symbol.Name + ")" // all that tells it from the unit's other anonymous functions
		}
		if where.File != "" {
			where.File = path.Base(where.File)
		}
		return cmp.Or(where.String(), code.String())
	})
}

// abridge shortens a source whose function is deeply nested to its unit, the
// outermost definition and the innermost: "Lwt…bind…callback (lwt.ml:1849)".
func abridge(source string) string {
	const longest = 40
	name, _, _ := strings.Cut(source, " ")
	parts := strings.Split(name, ".")
	outer := slices.IndexFunc(parts, func(part string) bool { return part == "" || !unicode.IsUpper(rune(part[0])) })
	if len(name) <= longest || outer < 1 {
		return source
	}
	short := parts[0]
	for i := 1; i < len(parts); i++ {
		switch {
		case i != outer && i != len(parts)-1:
			short = strings.TrimSuffix(short, "…") + "…"
		case strings.HasSuffix(short, "…"):
			short += parts[i]
		default:
			short += "." + parts[i]
		}
	}
	return short + source[len(name):]
}
