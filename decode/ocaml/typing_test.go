package ocaml_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/stack"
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

// eachBuild runs a test on native code, on that stripped, and on bytecode.
func eachBuild(t *testing.T, source string, test func(t *testing.T, c fixture.Compiler, program fixture.Program)) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		for name, program := range map[string]fixture.Program{"native": {}, "stripped": {Strip: true}, "bytecode": {Bytecode: true}} {
			program.Sources = []string{source}
			t.Run(name, func(t *testing.T) { test(t, c, program) })
		}
	})
}

// check fails if any type is wrong, or if fewer than least of all the blocks have theirs.
func (m marks) check(t *testing.T, least, all int) {
	t.Helper()
	if len(m.wrong) > 0 {
		t.Errorf("wrong types:\n%s", strings.Join(m.wrong, "\n"))
	}
	if m.right < least || least == all && len(m.untyped)+m.partial > 0 {
		t.Errorf("%d are right and %d in part, of %d; untyped:\n%s", m.right, m.partial, all, strings.Join(m.untyped, "\n"))
	}
}

// markedBlocks is how many testdata/typing/marked.ml makes.
const markedBlocks = 46

func TestMarkedBlocks(t *testing.T) {
	eachBuild(t, "typing/marked.ml", func(t *testing.T, c fixture.Compiler, program fixture.Program) {
		marked := analyse(t, c.Build(t, program).Start(t, "frames").Target())
		if cells := marked.ofType("(unit -> unit) list").List; len(cells) > 0 {
			t.Errorf("%d cells of the Obj.t list have the type of one element", len(cells))
		}
		least := markedBlocks
		switch {
		case program.Bytecode: // nothing records where the polymorphic triple is applied in part
			least = markedBlocks - 2
		case c.IsFlambda(): // it drops two blocks, and three have types that only a module in a closure would tell
			least = markedBlocks - 5
		case !c.AtLeast(4, 11): // 4.10 does not record where closures are allocated
			least = map[bool]int{false: 26, true: 17}[program.Strip]
		}
		marked.marks().check(t, least, markedBlocks)
	})
}

func TestMarkedBlocksInMethods(t *testing.T) {
	eachBuild(t, "typing/methods.ml", func(t *testing.T, c fixture.Compiler, program fixture.Program) {
		const all = 29
		least := all
		switch {
		case program.Bytecode:
		case !c.AtLeast(4, 11): // 4.10 does not record where closures are allocated
			least = 8
		default: // nothing ties the argument of push to its object's type
			least = all - 1
		}
		analyse(t, c.Build(t, program).Start(t).Target()).marks().check(t, least, all)
	})
}

func TestTypeVariablesPrintAsWhatTheyStandFor(t *testing.T) {
	eachBuild(t, "typing/generic.ml", func(t *testing.T, c fixture.Compiler, program fixture.Program) {
		if !program.Bytecode && !c.AtLeast(4, 11) {
			t.Skip("4.10 does not record where closures are allocated")
		}
		process := c.Build(t, program).Start(t)
		for expr, want := range map[string]string{
			"Generic.packed":                `Packed ({title = "packed"; hits = 6}, <fun`,
			"Generic.packed.(0).title":      `"packed"`,
			"Generic.render":                `[("home", {title = "home"; hits = 4})]`,
			`Generic.render.cache.{"home"}`: `{title = "home"; hits = 4}`,
		} {
			t.Run(expr, func(t *testing.T) { // on a target that has analysed nothing yet
				if got := mustValue(t, openTarget(t, process.Target()), expr, value.Options{}).String(); !strings.Contains(got, want) {
					t.Errorf("it is %s, want %s", got, want)
				}
			})
		}
		var shown []string
		for _, f := range must(openTarget(t, process.Target()).Stacks(t.Context(), stack.Options{Values: true}))(t).Threads[0].Frames {
			for _, v := range f.Variables {
				shown = append(shown, v.Name+" : "+v.Type+" = "+v.Text)
			}
		}
		for _, want := range []string{
			`subject : Generic.page = {title = "framed"; hits = 6}`, "mode : Generic.mode = Loud", `outer : Generic.page = {title = "outer"; hits = 5}`,
		} {
			if !slices.Contains(shown, want) {
				t.Errorf("want %s among %q", want, shown)
			}
		}
	})
}

func TestAFieldOfASharedClosureHasItsType(t *testing.T) {
	eachBuild(t, "typing/shared.ml", func(t *testing.T, c fixture.Compiler, program fixture.Program) {
		target := openTarget(t, c.Build(t, program).Start(t).Target())
		for expr, want := range map[string]string{"Shared.second.label": `Some "label"`, "Shared.second.limit": "{contents = 3}"} {
			if got := mustValue(t, target, expr, value.Options{}).String(); got != want {
				t.Errorf("%s is %s, want %s", expr, got, want)
			}
		}
	})
}

func TestAMethodListsItsObjectOnce(t *testing.T) {
	eachBuild(t, "typing/shared.ml", func(t *testing.T, c fixture.Compiler, program fixture.Program) {
		if program.Bytecode && !c.AtLeast(4, 11) {
			t.Skip("the variables of this frame are not known in 4.10's bytecode")
		}
		selves := 0
		target := openTarget(t, c.Build(t, program).Start(t).Target())
		for _, f := range must(target.Stacks(t.Context(), stack.Options{Values: true}))(t).Threads[0].Frames {
			for _, v := range f.Variables {
				if v.Name == "self" {
					selves++
				}
			}
		}
		if selves != 1 {
			t.Errorf("self is listed %d times", selves)
		}
	})
}

// The program keeps its state in the frame that runs, or else a library's frame points into the middle of it.
func TestAProgramStoppedInMidLoop(t *testing.T) {
	eachBuild(t, "typing/busy.ml", func(t *testing.T, c fixture.Compiler, program fixture.Program) {
		if program.Bytecode || !c.AtLeast(4, 11) {
			t.Skip("needs native code that records its allocations")
		}
		for _, loop := range []string{"own", "library"} {
			busy := analyse(t, c.Build(t, program).Start(t, loop).Target())
			suspects := must(must(busy.Tree(t.Context()))(t).Suspects(t.Context()))(t)
			if len(suspects) != 1 || !strings.HasSuffix(suspects[0].Path, ") › pending") || suspects[0].Name != "Busy.job Queue.t" || suspects[0].Elements != 5000 {
				t.Errorf("in the %s loop, the suspects are %+v", loop, suspects)
			}
			for _, e := range must(must(busy.Tree(t.Context()))(t).Outline(t.Context(), 10))(t) {
				if strings.Contains(e.Path, ".next.next") || strings.HasPrefix(e.Path, "<frame") {
					t.Errorf("in the %s loop, a row is %s", loop, e.Path)
				}
			}
		}
	})
}
