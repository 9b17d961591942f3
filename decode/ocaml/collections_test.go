package ocaml_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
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
