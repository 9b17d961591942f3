package ocaml_test

import (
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

// Every string in that program is the name of the variable that holds it.
func TestFlambdaFramesHaveNoWrongNames(t *testing.T) {
	for _, c := range fixture.Compilers(t) {
		if !c.IsFlambda() {
			continue
		}
		program := fixture.Program{Sources: []string{"static/inlined.ml"}, Flags: []string{"-O3"}}
		named := 0
		for _, f := range must(openTarget(t, c.Build(t, program).Start(t).Target()).Stacks(t.Context(), stack.Options{Values: true}))(t).Threads[0].Frames {
			for _, v := range f.Variables {
				if v.Type == "string" && v.Text != strconv.Quote(v.Name) {
					t.Errorf("in %s, %s is %s", f.Function, v.Name, v.Text)
				}
				named++
			}
		}
		if named == 0 {
			t.Error("no variable has a name")
		}
	}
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
