package ocaml_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

func startCollections(t *testing.T) (*fixture.Process, *ocaml.Target) {
	t.Helper()
	host := fixture.Host(t, "base", "batteries", "cstruct", "lwt", "ppx_deriving_yojson")
	p := host.Dune(t, "collections", "main.exe", "@check").Start(t)
	return p, attach(t, p.Target())
}

func attach(t *testing.T, name string) *ocaml.Target {
	t.Helper()
	target, err := ocaml.Open(t.Context(), name, core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = target.Close() })
	return target
}

// canonical returns JSON in a form that does not depend on how its strings and numbers are spelt.
func canonical(t *testing.T, lines []string) (out []string) {
	t.Helper()
	for _, line := range lines {
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		var tokens []string
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			if n, ok := token.(json.Number); ok {
				token, _ = new(big.Rat).SetString(n.String())
			}
			tokens = append(tokens, fmt.Sprintf("%T %[1]v", token))
		}
		if !json.Valid([]byte(line)) {
			t.Fatalf("not JSON: %s", line)
		}
		out = append(out, strings.Join(tokens, " "))
	}
	return out
}

func export(t *testing.T, target *ocaml.Target, expr string) []string {
	t.Helper()
	v, err := target.Value(expr, value.Options{Thorough: true})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if _, err := value.Export(t.Context(), &out, v); err != nil {
		t.Fatal(err)
	}
	return strings.FieldsFunc(out.String(), func(r rune) bool { return r == '\n' })
}

func TestExportEqualsTheLibrariesAndYojson(t *testing.T) {
	p, target := startCollections(t)
	unordered := []string{"interned", "base_table", "base_hash_set"}
	for name := range strings.FieldsSeq(`sessions array map set table queue stack interned base_table base_hash_set base_map
		base_set base_queue base_stack dyn_array dyn_floats vector stream mvar cstruct bigstring`) {
		got, want := canonical(t, export(t, target, "Main."+name)), canonical(t, p.Facts(name))
		if slices.Contains(unordered, name) {
			slices.Sort(got)
			slices.Sort(want)
		}
		if len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s has %d elements, want %d:\n%.600q\n%.600q", name, len(got), len(want), got[:min(len(got), 2)], want[:min(len(want), 2)])
		}
	}
}

func TestCollectionsAreKnownByTheirShape(t *testing.T) {
	p, target := startCollections(t)
	for name, guess := range map[string]string{
		"map": "Map", "set": "Set", "table": "Hashtbl", "queue": "Queue", "interned": "Weak.S", "stream": "Lwt_stream",
		"base_table": "Base.Hashtbl", "base_map": "Base.Map", "base_set": "Base.Set", "base_queue": "Base.Queue", "cstruct": "Cstruct",
	} {
		v, err := target.Value("(Main."+name+" : _)", value.Options{})
		if err != nil || v.Guess != guess || v.Len != len(p.Facts(name)) {
			t.Errorf("%s is taken for %q with %d elements, want %d: %v", name, v.Guess, v.Len, len(p.Facts(name)), err)
		}
	}
}

func TestElementsKeysAndCasts(t *testing.T) {
	_, target := startCollections(t)
	for expr, want := range map[string]string{
		"Main.sessions.[5].role":                  "Member (-5)",
		"Main.array.[2].scores.[1]":               "1.",
		"Main.array.(Main.map.{9}.hits.contents)": "{user = ",
		"Main.map.{3}.parent":                     "Some {user",
		"Main.map.[1].(1).tags":                   "[`New]",
		"Main.table.{(2, 'c')}.created":           "0.5",
		"Main.table.{_, 'z'}.initial":             "'z'",
		"Main.base_table.{399}.pair":              "(399l, ())",
		"!Main.base_map.{7}.hits":                 "7",
		"Main.base_queue.[0]":                     `"w30"`,
		"Main.dyn_floats.[1]":                     "1.5",
		"Main.cstruct.[0]":                        "'s'",
		"(Main.sessions.[1].ok : int)":            "0",
		"(Main.base_map : _).{5}.(1)":             "1.25",
		"(Main.table : _).{2, 'c'}.(1)":           "0.5",
		"(Main.sessions.(0) : Main.session).hits": "{contents = 0}",
		"Main.base_empty":                         "Base.Map []",
		"Main.lock":                               "Lwt_mutex {locked = true; waiters = 2}",
		"(Main.lock : _)":                         "Lwt_mutex {locked = true; waiters = 2}",
		"Main.lock.waiters":                       "2",
		"Main.condition":                          "Lwt_condition {waiters = 3}",
		"Main.pool":                               "Lwt_pool {max = 1; count = 1; idle = 0; waiters = 2}",
		"(Main.never : _)":                        "<pending promise>",
		"Main.sessions.[400]":                     "there is no element 400: the length is 400",
		"Main.base_table.{400}":                   "the key 400 is not bound, among 400 keys",
		`Main.map.{"a"}`:                          "the keys are of another type",
		"Main.set.{1}":                            "not a known map or table",
		"(Main.map.[0] : int)":                    "no word of memory",
		"(Main.map : Main.sesion)":                "unknown type",
	} {
		v, err := target.Value(expr, value.Options{})
		if err == nil && !strings.HasPrefix(v.String(), want) || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s = %.200v, %v; want %s", expr, v, err, want)
		}
	}
}

func TestFindFiltersOnFields(t *testing.T) {
	_, target := startCollections(t)
	// There is a session for each i below 400 and one of i-1 wherever i mod 7 = 3.
	count := func(holds func(i int) bool) (n int64) {
		var all []int
		for i := range 400 {
			all = append(all, i)
			if i%7 == 3 {
				all = append(all, i-1)
			}
		}
		for _, i := range all {
			if holds(i) {
				n++
			}
		}
		return n
	}
	for where, holds := range map[string]func(i int) bool{
		"created >= 50 && not ok":               func(i int) bool { return i >= 200 && i%2 == 1 },
		"role = (Guest | Owner (_, _))":         func(i int) bool { return i%2 == 0 },
		`role.maker = "" && !hits < 20`:         func(i int) bool { return i%4 == 3 && i < 20 },
		"parent = Some {initial = 'c'}":         func(i int) bool { return i%7 == 3 && (i-1)%26 == 2 },
		"scores.[1] = 1. && length tags = 3":    func(i int) bool { return i%3 == 2 && i%4 == 3 },
		"it = {created = Main.dyn_floats.[0]}":  func(i int) bool { return i == 2 },
		".(4) = 'z' && (.(3) : int) mod 2 == 0": func(i int) bool { return i%26 == 25 },
	} {
		found, err := target.Find(t.Context(), heap.Query{Type: "session", Where: where}, 1)
		if want := count(holds); err != nil || found.Blocks != want || want == 0 {
			t.Errorf("%s: %d blocks, want %d: %v", where, found.Blocks, want, err)
		}
	}
	if found, err := target.Find(t.Context(), heap.Query{Where: "initial = 'z'"}, 1); err != nil || found.Blocks != count(func(i int) bool { return i%26 == 25 }) {
		t.Errorf("with no type: %d blocks, %v", found.Blocks, err)
	}
	for where, want := range map[string]string{"usr = 1": "no field usr", "role = Admin": "no constructor Admin", "user > 1": "never match", "ok = Nothing.x": "Nothing"} {
		if _, err := target.Find(t.Context(), heap.Query{Type: "session", Where: where}, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %s", where, err, want)
		}
	}
}

func TestFindAcceptsEveryNameOfAGroup(t *testing.T) {
	_, target := startCollections(t)
	a, err := target.Heap(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	groups, err := a.Groups(t.Context(), "type")
	if err != nil || !slices.ContainsFunc(groups, func(g heap.Group) bool { return strings.HasPrefix(g.Name, heap.Untyped) }) {
		t.Fatalf("no group is untyped: %v", err)
	}
	// By name, so that a sample has both typed and untyped groups.
	slices.SortFunc(groups, func(a, b heap.Group) int { return strings.Compare(b.Name, a.Name) })
	for i, g := range groups {
		if i%20 != 0 && !fixture.Long() {
			continue
		}
		// A search also finds static blocks, and the types whose names end alike.
		if found, err := target.Find(t.Context(), heap.Query{Type: g.Name}, 1); err != nil || found.Blocks < g.Blocks {
			t.Errorf("%s: %d blocks, want %d: %v", g.Name, found.Blocks, g.Blocks, err)
		}
	}
}

func TestFindInGarbage(t *testing.T) {
	source := writeFile(t, filepath.Join(t.TempDir(), "main.ml"), `
type login = { name : string; tries : int; secret : string option }
let login name tries = Sys.opaque_identity { name; tries; secret = Some (name ^ "'s password") }
let kept = login "ada" 1
let () =
  Gc.full_major ();
  for tries = 1 to 5 do ignore (login "bob" tries) done;
  print_endline "ready";
  ignore (read_line ())`)
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		target := attach(t, c.Build(t, fixture.Program{Sources: []string{source}}).Start(t).Target())
		ada, bob := "ada's password", "bob's password"
		for q, want := range map[heap.Query]int64{
			{Text: &bob}: 0, {Text: &bob, Garbage: true}: 5, {Text: &ada}: 1, {Text: &ada, Garbage: true}: 0,
			{Type: "Main.login", Garbage: true}: 5, {Type: "Main.login", Where: "tries > 3", Garbage: true}: 2,
		} {
			if found, err := target.Find(t.Context(), q, 0); err != nil || found.Blocks != want || len(found.List) != int(want) {
				t.Errorf("%+v: %d blocks, want %d: %v", q, found.Blocks, want, err)
			}
		}
	})
}

// Base declares the array of a queue as one of Obj.t.
func TestElementsOfABaseQueueHaveTheirType(t *testing.T) {
	_, target := startCollections(t)
	a := must(target.Heap(t.Context()))(t)
	for _, g := range must(a.Groups(t.Context(), "type"))(t) {
		if g.Name == "Obj.t" {
			t.Errorf("%d blocks are said to be Obj.t", g.Blocks)
		}
	}
	if found := must(target.Find(t.Context(), heap.Query{Type: "Main.queued"}, 0))(t); found.Blocks != 3 {
		t.Errorf("%d blocks are Main.queued, want 3", found.Blocks)
	}
}
