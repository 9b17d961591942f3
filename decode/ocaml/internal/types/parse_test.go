package types

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf16"
)

func mustParse(t *testing.T, src string) *Type {
	t.Helper()
	parsed, err := NewEnv(nil).Parse(src)
	if err != nil {
		t.Fatalf("%s: %v", src, err)
	}
	return parsed
}

// canonical holds types written as the toplevel prints them.
var canonical = []string{
	"int", "_", "'a list", "(int * string) list array", "int * (char * bool) * unit", "(int, exn) result",
	"(int -> int) -> int * int -> int", "x:int -> ?y:string -> unit", "(x:int * float * y:bool)",
	"[ `A | `B of int * int ]", "[> `a ]", "< get : int; set : int -> unit; .. >", "int ref lazy_t option",
	"(module Set.S with type elt = int)", "(string, int list) Hashtbl.t",
}

func TestTypesPrintAsTheyAreWritten(t *testing.T) {
	for _, src := range canonical {
		if got := mustParse(t, src).String(); got != src {
			t.Errorf("%s prints as %s", src, got)
		}
	}
}

func TestDeclarations(t *testing.T) {
	for src, want := range map[string]string{
		"type t = A | B of int;; t list":                                     "t list",
		"type a = X and 'x b = Y of a":                                       "_ b",
		"type t = int [@@deriving show { x = [1] }] (* (* \"*)\" *) *) ;; t": "t",
		"module M = struct type t = A type u = t list end;; M.u":             "M.t list",
		"module M : sig type t = A val f : t -> nowhere end open M;; t":      "M.t",
		"module S = Map.Make(String);; int S.t":                              "(string, int) Map.t",
		"Stdlib.Set.Make(Int).t":                                             "int Set.t",
		"type t = int list type nonrec t = t option":                         "t option",
		"int Stdlib.List.t":                                                  "int list",
	} {
		got := mustParse(t, src)
		if got.String() != want && got.Layout().Type.String() != want {
			t.Errorf("%s is %s, or %s; want %s", src, got, got.Layout().Type, want)
		}
	}
}

func TestErrorsPointToTheirColumn(t *testing.T) {
	for _, c := range []struct {
		src     string
		column  int
		message string
	}{
		{"", 1, "expected a type"},
		{"int lst", 5, "unknown type lst"},
		{"(int * ) list", 8, "expected a type"},
		{"(int list", 10, `expected ")"`},
		{"list", 1, "1 type argument, as in _ list"},
		{"int result", 5, "2 type arguments"},
		{"(int, int)", 11, "a type's name"},
		{"Server", 7, "Server.t"},
		{"type t = { a : int, b : int }", 19, `";" or "}"`},
		{"type t = A | b", 14, "a constructor"},
		{"type t = A | B [@@unboxed]", 16, "can be unboxed"},
		{"(* é *) int (* oops", 13, "never closed"},
		{"int )", 5, "the end of the type"},
		{strings.Repeat("(", 10000), 201, "limit of 200"},
		{"int" + strings.Repeat(" list", 10000), 4*250 - 5, "limit of 200"},
	} {
		_, err := NewEnv(nil).Parse(c.src)
		syntax, ok := errors.AsType[*SyntaxError](err)
		if !ok || syntax.Column != c.column || !strings.Contains(syntax.Message, c.message) {
			t.Errorf("%.40s: got %v; want %q at column %d", c.src, err, c.message, c.column)
		}
	}
}

func TestHintsFilesAsEditorsSaveThem(t *testing.T) {
	const clean = "(* café *)\ntype state =\n\t| Idle\n\t| Active of int\ncustom \"my.conn\" = \"struct conn *\"\n"
	wide := []byte{0xFF, 0xFE}
	for _, u := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(u), byte(u>>8))
	}
	for name, src := range map[string]string{
		"clean":   clean,
		"BOM":     "\uFEFF" + clean,
		"CRLF":    strings.ReplaceAll(clean, "\n", "\r\n"),
		"Latin-1": strings.ReplaceAll(clean, "é", "\xe9"),
		"NBSP":    strings.ReplaceAll(clean, "\t", "\u00A0"),
		"UTF-16":  string(wide),
	} {
		env := NewEnv(nil)
		if err := env.Load(name, []byte(src)); err != nil {
			t.Fatal(err)
		}
		ctype, _ := env.CType("my.conn")
		if c := env.Declared("state").Apply().Layout().Constant(0); c.Name != "Idle" || ctype != "struct conn *" {
			t.Errorf("%s: got %s and %q", name, c.Name, ctype)
		}
	}
}

func TestFaultyHintsFileAddsNothing(t *testing.T) {
	env := NewEnv(nil)
	err := env.Load("app.hints", []byte("type a = A\r\ntype b = B of c\r\n"))
	const want = "app.hints, line 2, column 15: unknown type c\n  type b = B of c \n                ^"
	if err == nil || err.Error() != want || env.Declared("a") != nil {
		t.Errorf("got %q", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, src := range canonical {
		f.Add(src)
	}
	f.Add(prelude)
	f.Add("type 'a t = A of ('a * 'a) t | B : { x : 'b } -> 'b list t and u = { f : u } [@@unboxed];; [ `A of 'r | u ] as 'r")
	f.Add("type t = t type v = [ v | `A ] module M = M.M open M type e = .. type e += X of int;; M.t")
	f.Fuzz(func(t *testing.T, src string) {
		parsed, err := NewEnv(nil).Parse(src)
		if err != nil {
			if err.Error() == "" {
				t.Error("empty message")
			}
			return
		}
		for range 20 {
			if len(parsed.String()) > len(src)*maxNesting+100*maxNameLength {
				t.Fatal("the name has no bound")
			}
			parsed.AdmitsInt(0)
			shape, _ := parsed.Shape(0, 1, 1)
			parsed = shape.Type(0)
		}
	})
}
