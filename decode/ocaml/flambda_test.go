package ocaml_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

// liftedValues has what each name in testdata/static/lifted.ml holds.
var liftedValues = map[string]string{
	"sessions": `"owner"`, "queue": `"queue"`, "earlier": `"first log"`, "log": `["log"]`, "alias": `["log"]`,
	"owner": `"owner"`, "chosen": `"chosen"`, "wrapped": `{inner = {contents = "wrapped"}}`, "reset": "<fun",
	"left": `[|"left"|]`, "right": `"right"`, "Inner.cache": `"Inner.cache"`, "pending": `[|"pending"|]`,
	"counter.count": `["captured"]`,
}

func checkLifted(t *testing.T, target *ocaml.Target, required ...string) {
	required = append(required, "earlier", "log", "alias", "owner", "left", "right", "Inner.cache", "pending", "counter.count")
	for _, g := range must(target.Globals(func(unit string) bool { return unit == "Lifted" }))(t) {
		name := strings.TrimPrefix(g.Path, "Lifted.")
		want, known := liftedValues[name]
		if got := mustValue(t, target, g.Path, value.Options{}).String(); !known || !strings.Contains(got, want) {
			t.Errorf("%s is %s, want %s", g.Path, got, want)
		}
		required = slices.DeleteFunc(required, func(r string) bool { return r == name })
	}
	if len(required) > 0 {
		t.Errorf("%q have no name", required)
	}
	a := must(target.Heap(t.Context()))(t)
	if path := must(a.Path(t.Context(), mustValue(t, target, "Lifted.right.contents", value.Options{}).Addr))(t); path != "Lifted.right.contents" {
		t.Errorf("the heap calls Lifted.right.contents %s", path)
	}
	if groups := must(a.Groups(t.Context(), "type"))(t); !slices.ContainsFunc(groups, func(g heap.Group) bool { return g.Name == "Lifted.session" }) {
		t.Errorf("no block is a Lifted.session: %v", groups)
	}
}

func TestFlambdaNamesOnAStoredSnapshot(t *testing.T) {
	checkLifted(t, openTarget(t, fixture.Path("static/lifted-flambda.zst")))
}

// checkInlined reads testdata/static/inlined.ml, where every string is the name of the variable that holds it.
// Nothing names the argument of callback 2: flambda gives no position to a partial application.
func checkInlined(t *testing.T, target *ocaml.Target, more ...string) {
	named := map[string]bool{}
	see := func(function, name, text string) {
		if strings.HasPrefix(text, `"`) && name != "" {
			named[function+" "+name] = true
			if text != strconv.Quote(name) {
				t.Errorf("in %s, %s is %s", function, name, text)
			}
		}
	}
	for _, f := range must(target.Stacks(t.Context(), stack.Options{Values: true}))(t).Threads[0].Frames {
		for _, v := range f.Variables {
			see("a frame", v.Name, v.Text)
		}
		for _, slot := range f.Values {
			see("a frame", slot.Name, slot.Value.String())
		}
	}
	const callbacks = 5
	for i := range callbacks {
		closure := mustValue(t, target, fmt.Sprintf("Inlined.callbacks.contents.[%d]", i), value.Options{})
		for next := closure.Children(0); ; {
			child, ok := next()
			if !ok {
				break
			}
			see(fmt.Sprint("callback ", i), child.Label, child.Value.String())
		}
	}
	for _, want := range append(more,
		"a frame left", "a frame right", "a frame first", "a frame second", "a frame item", "a frame label",
		"callback 0 host", "callback 0 user", "callback 1 host", "callback 1 user",
		"callback 3 port", "callback 3 user", "callback 4 host", "callback 4 port", "callback 4 user",
	) {
		if !named[want] {
			t.Errorf("%s has no name; these have: %v", want, slices.Sorted(maps.Keys(named)))
		}
	}
}

func TestFlambdaFramesAndClosures(t *testing.T) {
	t.Run("stored", func(t *testing.T) { checkInlined(t, openTarget(t, fixture.Path("static/inlined-flambda.zst"))) })
	for _, c := range fixture.Compilers(t) {
		if c.IsFlambda() {
			checkInlined(t, openTarget(t, c.Build(t, fixture.Program{Sources: []string{"static/inlined.ml"}}).Start(t).Target()), "a frame suffix")
		}
	}
}

// The snapshot has no files of the standard library, which the code that was inlined from it needs.
func TestFlambdaTypesOnAStoredSnapshot(t *testing.T) {
	analyse(t, fixture.Path("static/marked-flambda.zst")).marks().check(t, 29, markedBlocks)
}

// With the standard library's files, values are followed through its inlined functions too.
func TestFlambdaNames(t *testing.T) {
	for _, c := range fixture.Compilers(t) {
		if c.IsFlambda() {
			program := fixture.Program{Sources: []string{"static/lifted.mli", "static/lifted.ml"}, Flags: []string{"-O3"}}
			checkLifted(t, openTarget(t, c.Build(t, program).Start(t).Target()), "sessions", "queue")
		}
	}
}
