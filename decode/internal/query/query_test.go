package query

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Expr{
		"0x7F_10":                    {Number: 0x7f10},
		" 010 ":                      {Number: 10},
		"**0x10.(3)":                 {Number: 16, Derefs: 2, Steps: []Step{{Index: 3}}},
		"*($rsp - 8).next":           {Register: "rsp", Offset: -8, Derefs: 1, Steps: []Step{{Name: "next"}}},
		"Lib.Server.x'.(0).id":       {Names: []string{"Lib", "Server", "x'"}, Steps: []Step{{}, {Name: "id"}}},
		"Parser.( let* )":            {Names: []string{"Parser", "let*"}},
		"!r.x.[2]":                   {Names: []string{"r", "x"}, Steps: []Step{{Kind: Element, Index: 2}, {Kind: Contents}}},
		"(M.(1) : (int * t) list).x": {Names: []string{"M"}, Steps: []Step{{Index: 1}, {Kind: Cast, Type: "(int * t) list"}, {Name: "x"}}},
		"camlA.$3e$3e_12":            {Names: []string{"camlA", "$3e$3e_12"}},
	} {
		if got, err := Parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("Parse(%q) = %+v, %v; want %+v", text, got, err, want)
		}
	}
}

func TestParseErrorsGiveTheColumn(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "column 1: expected an address",
		"$":                   "column 2: expected a register",
		"0x1ffffffffffffffff": "column 1: expected a number",
		"Server.(-1)":         "column 9: expected an index",
		"Server.(1":           "column 10: expected )",
		"Server.{1":           "column 10: expected }",
		"(Server : )":         "column 11: expected a type",
		"Server[1]":           "column 7: expected .(N)",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q): %v; want %q", text, err, want)
		}
	}
}

func TestSuggest(t *testing.T) {
	known := slices.Values([]string{"Server", "Mylib.Client", "Stdlib", "caml_exn_Not_found"})
	for name, want := range map[string]string{
		"Sevrer": "; did you mean Server?", "server": "; did you mean Server?", "Client": "; did you mean Mylib.Client?",
		"caml_exn_Not": "; did you mean caml_exn_Not_found?", "Zebra": "",
	} {
		if got := Suggest(name, known); got != want {
			t.Errorf("Suggest(%q) = %q, want %q", name, got, want)
		}
	}
}

// FuzzParse checks that an expression can always take one more step.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"*($rsp+8).(1).a", "A.B.( >>= )", "0x10", "((", "é.(١)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		e, err := Parse(text)
		if err != nil {
			return
		}
		if longer, err := Parse(text + ".(7)"); err != nil || len(longer.Steps) != len(e.Steps)+1 {
			t.Errorf("%q with a further step gives %+v, %v", text, longer, err)
		}
	})
}
