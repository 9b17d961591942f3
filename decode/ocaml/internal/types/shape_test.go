package types

import (
	"testing"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

func TestShapes(t *testing.T) {
	const variant = "type 'a t = A | B of 'a | C | D of { x : int; y : 'a t };; string t"
	const gadt = "type _ t = I : int t | P : 'a t * 'b t -> ('a * 'b) t type p = char * bool;; p t"
	for _, c := range []struct {
		src       string
		tag, size int
		first     uint64
		field     int
		want      string // the step and type of the field; empty for a contradiction
	}{
		{variant, 0, 1, 0, 0, ".(0) string"},
		{variant, 1, 2, 0, 1, ".y string t"},
		{variant, 1, 3, 0, 0, ""},
		{variant, 2, 1, 0, 0, ""},
		{gadt, 0, 2, 0, 1, ".(1) bool t"},
		{"[ `bar of char ]", 0, 2, 2*4895187 + 1, 1, ".(1) char"},
		{"[ `bar of char ]", 0, 2, 3, 1, ""},
		{"[> `bar of char ]", 0, 2, 3, 1, ".(1) _"},
		{"type a = [ `bar of char ];; [ a | `b ]", 0, 2, 2*4895187 + 1, 1, ".(1) char"},
		{"[ `bar of 'r list ] as 'r", 0, 2, 2*4895187 + 1, 1, ".(1) 'r list"},
		{"type m = M of float [@@unboxed] type t = { x : m; y : float }", 254, 2, 0, 0, ".x m"},
		{"type t = { x : float; y : float }", 0, 2, 0, 0, ""},
		{"type t = { mutable x : float [@atomic] }", 0, 1, 0, 0, ".x float"},
		{"type 'a t = { x : 'a };; float t", 0, 1, 0, 0, ".x float"},
		{"type t = { l : int list } [@@unboxed]", 0, 2, 0, 0, ".(0) int"},
		{"int array", 254, 1, 0, 0, ""},
		{"string array", 0, 9, 0, 7, ".(7) string"},
		{"int ref lazy_t", 250, 1, 0, 0, ".(0) int ref"},
		{"int ref lazy_t", 0, 1, 0, 0, ".contents int"},
		{"int", 252, 1, 0, 0, ""},
		{"_", 252, 1, 0, 0, ".(0) _"},
	} {
		got := ""
		if s, ok := mustParse(t, c.src).Shape(repr.Tag(c.tag), c.size, c.first); ok {
			got = s.Step(c.field) + " " + s.Type(c.field).String()
		}
		if got != c.want {
			t.Errorf("%s, tag %d, size %d: got %q, want %q", c.src, c.tag, c.size, got, c.want)
		}
	}
}

func TestIntegers(t *testing.T) {
	for _, c := range []struct {
		src  string
		n    int64
		want bool
	}{
		{"bool", 1, true}, {"bool", 2, false}, {"bool", -1, false}, {"char", 255, true}, {"char", 256, false},
		{"string", 0, false}, {"int lazy_t", 7, true}, {"[ `bar ]", 4895187, true}, {"[ `bar of int ]", 4895187, false},
		{"type t = A of int | B", 0, true}, {"type t = A of int | B", 1, false}, {"type t", 3, true},
	} {
		if got := mustParse(t, c.src).AdmitsInt(c.n); got != c.want {
			t.Errorf("%s admits %d: got %v", c.src, c.n, got)
		}
	}
}

func TestWalkingARecursiveTypeAllocatesNothing(t *testing.T) {
	at := mustParse(t, "type 'a t = N of ('a * int) list * 'a t;; string t")
	step := func() {
		s, _ := at.Shape(0, 2, 0)
		at = s.Type(1)
	}
	step()
	if n := testing.AllocsPerRun(100, step); n != 0 || at.String() != "string t" {
		t.Errorf("%v allocations a step, ending at %s", n, at)
	}
}
