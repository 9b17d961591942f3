package ocaml_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

// marks sorts the blocks whose first field is a mark, which is the name of their type.
type marks struct {
	right, partial int
	wrong, untyped []string
}

func (c heapCase) marks() (m marks) {
	c.Helper()
	const prefix = "mark:"
	found, err := c.target.Find(c.Context(), heap.Query{Tag: new(0)}, 0)
	c.check(err)
	guessed := c.guessed()
	for _, block := range found.List {
		first, err := c.target.Value(block.Addr.String()+".(0)", value.Options{Raw: true})
		if err != nil || first.Kind != value.String || block.Static || block.Bytes != 24 || strings.HasSuffix(block.Name, " list") {
			continue
		}
		text, _ := first.Bytes()
		want, isMark := strings.CutPrefix(string(text), prefix)
		if !isMark || want == "" {
			continue
		}
		switch pattern := strings.ReplaceAll(regexp.QuoteMeta(block.Name), "_", ".*"); {
		case guessed[block.Addr.String()] || strings.HasSuffix(block.Name, "-field block"):
			m.untyped = append(m.untyped, want+" at "+block.Path)
		case block.Name == want:
			m.right++
		case regexp.MustCompile("^" + pattern + "$").MatchString(want):
			m.partial++
		default:
			m.wrong = append(m.wrong, fmt.Sprintf("%s as %s at %s", want, block.Name, block.Path))
		}
	}
	return m
}

// guessed returns the addresses of the blocks whose type is a guess.
func (c heapCase) guessed() map[string]bool {
	groups, err := c.Groups(c.Context(), "type")
	c.check(err)
	addresses := map[string]bool{}
	for _, g := range groups {
		if name, ok := strings.CutPrefix(g.Name, heap.Untyped); ok && strings.HasSuffix(name, "?") {
			for _, m := range c.ofType(name).List {
				addresses[m.Addr.String()] = true
			}
			for _, m := range c.ofType(strings.TrimSuffix(name, "?")).List {
				delete(addresses, m.Addr.String())
			}
		}
	}
	return addresses
}

func (c heapCase) ofType(name string) heap.Matches {
	c.Helper()
	found, err := c.target.Find(c.Context(), heap.Query{Type: name}, 0)
	c.check(err)
	return found
}

func TestMarkedBlocks(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		for name, program := range map[string]fixture.Program{"native": {}, "stripped": {Strip: true}, "bytecode": {Bytecode: true}} {
			t.Run(name, func(t *testing.T) {
				program.Sources = []string{"typing/marked.ml"}
				marked := analyse(t, c.Build(t, program).Start(t, "frames").Target())
				if cells := marked.ofType("(unit -> unit) list").List; len(cells) > 0 {
					t.Errorf("%d cells of the Obj.t list have the type of one element", len(cells))
				}
				m := marked.marks()
				if len(m.wrong) > 0 {
					t.Errorf("wrong types:\n%s", strings.Join(m.wrong, "\n"))
				}
				const all = 43
				least := all
				switch {
				case program.Bytecode: // its frames have no types
					least = all * 2 / 3
				case c.IsFlambda(): // it drops some blocks, and nothing places a module that it has taken apart
					least = 38
				case !c.AtLeast(4, 11): // 4.10 does not record where closures are allocated
					least = map[string]int{"native": 26, "stripped": 17}[name]
				}
				if m.right < least || least == all && len(m.untyped)+m.partial > 0 {
					t.Errorf("%d are right and %d in part, of %d; untyped:\n%s", m.right, m.partial, all, strings.Join(m.untyped, "\n"))
				}
			})
		}
	})
}
