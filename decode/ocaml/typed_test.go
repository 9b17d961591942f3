package ocaml_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

// typedTarget is an open target, and the notes that it has made.
type typedTarget struct {
	*ocaml.Target
	notes []string
}

func openTyped(t testing.TB, name string) *typedTarget {
	t.Helper()
	target := new(typedTarget)
	o := core.Options{Observer: core.Observer{Note: func(note string) { target.notes = append(target.notes, note) }}}
	var err error
	target.Target, err = ocaml.Open(t.Context(), name, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = target.Close() })
	return target
}

// show returns the whole text of an expression, or of its error.
func (target *typedTarget) show(t testing.TB, expr, hint string) string {
	t.Helper()
	v, err := target.Value(expr, value.Options{Type: hint, Thorough: true})
	if err != nil {
		return "error: " + err.Error()
	}
	var text strings.Builder
	if _, err := value.WriteText(t.Context(), &text, v, value.Limits{}, 0); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// expect checks expressions against their text, in which "…" stands for anything.
func (target *typedTarget) expect(t *testing.T, want map[string]string) {
	t.Helper()
	for expr, pattern := range want {
		if got := target.show(t, expr, ""); !matches(got, pattern) {
			t.Errorf("%s:\n got %s\nwant %s", expr, got, pattern)
		}
	}
}

func matches(text, pattern string) bool {
	head, rest, gap := strings.Cut(pattern, "…")
	if !gap {
		return text == pattern
	}
	text, ok := strings.CutPrefix(text, head)
	for i := 0; ok && i <= len(text); i++ {
		if matches(text[i:], rest) {
			return true
		}
	}
	return false
}

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// TestPrintedValuesCompileToEqualOnes has the compiler judge the output: printed
// text goes into a second program, which compares it with the value itself.
func TestPrintedValuesCompileToEqualOnes(t *testing.T) {
	rounds := 1
	if fixture.Long() {
		rounds = 15
	}
	seed := uint64(0)
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		for range rounds {
			seed++
			roundTrip(t, c, seed)
		}
	})
}

func roundTrip(t *testing.T, c fixture.Compiler, seed uint64) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), compiler: c}
	for range 25 {
		g.declare()
	}
	declarations := "module Names = Map.Make (String)\n" + g.source.String()
	g.source.Reset()
	samples := make([]sample, 80)
	for i := range samples {
		samples[i] = g.sample()
	}
	dir := t.TempDir()
	gen := writeFile(t, filepath.Join(dir, "gen.ml"), declarations+g.source.String())
	build := func(main string, bytecode bool) fixture.Executable {
		return c.Build(t, fixture.Program{Sources: []string{gen, main}, Flags: []string{"-w", "-a"}, Bytecode: bytecode})
	}
	target := openTyped(t, build("types/wait.ml", false).Start(t).KernelCore(t))

	check := "open Gen\nlet same name view a b =\n  let bytes v = Marshal.to_string (view v) [ No_sharing ] in\n" +
		"  print_endline ((if bytes a = bytes b then \"same \" else \"differs \") ^ name)\n"
	texts := make([]string, len(samples))
	for i, s := range samples {
		texts[i] = target.show(t, "Gen."+s.name, "")
		check += fmt.Sprintf("let () = same %q %s %s (%s : %s)\n", s.name, s.view, s.name, texts[i], s.typ)
	}
	// The same declarations as a hint must give the same text, but for the unit's name.
	for i, s := range samples {
		if hinted := target.show(t, "Gen."+s.name, declarations+";; "+s.typ); hinted != strings.ReplaceAll(texts[i], "Gen.Names", "Names") {
			t.Errorf("seed %d, %s : %s\n  by file %s\n  by hint %s", seed, s.name, s.typ, texts[i], hinted)
		}
	}
	judge := build(writeFile(t, filepath.Join(dir, "judge.ml"), check), c.HasBytecode()) // bytecode compiles faster
	verdicts := fixture.Run(t, dir, judge.Command[0], judge.Command[1:]...)
	if strings.Count(verdicts, "same ") != len(samples) || target.notes != nil {
		t.Errorf("seed %d, in %s:\n%s%s", seed, filepath.Dir(judge.Path), verdicts, target.notes)
	}
}

var shop = fixture.Program{Sources: []string{"types/shop.mli", "types/shop.ml", "types/forms.ml", "types/wait.ml"}}

// exported is what every backend keeps, as the toplevel prints it where it can.
var exported = map[string]string{
	"Shop.sessions":               `[{user = "ada"; state = Active 3}]`,
	"Shop.sessions.(0).state":     `Active 3`,
	"Shop.sessions.(0).state.(0)": `3`,
	"Shop.token":                  `Token ('t', true)`,
	"Shop.by_name":                `Shop.Names.of_seq (List.to_seq [("ada", {user = "ada"; state = Active 3})])`,
	"Shop.by_name.d.user":         `"ada"`,
	"Shop.Inner":                  `module {level = Some 2}`,
	"Shop.greet":                  `<fun Shop…shop.ml:41>`,
	"Shop.sesions":                `error: Shop has no value or module called sesions; did you mean sessions?`,
	"Shop.sessions.(0).name":      `error: …Shop.session has no field name; it has user, state`,
	"sessions":                    `error: …did you mean Shop.sessions?`,
	"Forms.Alias.level":           `Some 2`,
	"Forms.included":              `Some 'i'`,
	"Forms.Flags.one":             `Top (true, Bottom)`,
	"Forms.Stack_of.one":          `error: Forms.Stack_of is a functor…`,
	"Forms.scalars":               `('\n', '\'', true, (), -1l, 2L, 3n, Bytes.of_string "b")`,
	"Forms.point.y":               `-2.5`,
	"Forms.span":                  `{from = Meters 1.; until = Meters (-2.)}`,
	"Forms.distances.(0)":         `Meters 3.`,
	"Forms.boxed.inner":           `[1]`,
	"Forms.shapes":                `[Dot; Circle {centre = {x = 1.; y = -2.5}; radius = 2.}; Pair (1, 2); Two (-1, 2)]`,
	"Forms.nested":                `Nest (Nest (Flat (('a', 'b'), ('c', 'd'))))`,
	"Forms.term":                  `Both (Int 1, Lift 'c')`,
	"Forms.any":                   `Any ("s", true)`,
	"Forms.events":                `[Forms.Tick; Forms.Key ('k', true); Forms.Move {dx = 1}]`,
	"Forms.errors":                `[Not_found; Failure "f"; Stdlib.Exit; Shop.Refused ({user = "ada"; state = Active 3}, "no")]`,
	"Forms.paints":                "[`Red; `Rgb (1, 2, 3); `Clear]",
	"Forms.id":                    `'i'`,
	"Forms.counter":               `module {zero = false; name = "n"}`,
	"Forms.counter.zero":          `false`,
	"Forms.lazies":                `(lazy 'a', lazy (Some 'b'), lazy 1.5)`,
	"Forms.chars":                 `(Forms.Chars.empty, Forms.Chars.of_seq (List.to_seq ['a'; 'b']))`,
	"Forms.by_point":              `Forms.By_point.of_seq (List.to_seq [({x = 1.; y = -2.5}, None)])`,
	"Forms.table":                 `Forms.Table.of_seq (List.to_seq [(true, 'y')])`,
	"Forms.hashtbl":               `Hashtbl.of_seq (List.to_seq [('k', Some ())])`,
	"Forms.queue":                 `Queue.of_seq (List.to_seq [true; false])`,
	"Forms.stack":                 `Stack.of_seq (List.to_seq (List.rev ['b'; 'a']))`,
	"Forms.buffer":                `Buffer.of_seq (String.to_seq "text")`,
	"Forms.weak":                  `Weak [None; Some (Some 'i')]`,
	"Forms.cell.contents":         `Ok [|'a'|]`,
	"Forms.ring":                  `{id = 1; next = Some <cycle 0x…>}`,
	"Forms.liar.(0)":              `(1, (* expected string, found an integer *) 2)`,
	"Forms.thing":                 `<object …: get> {count = 7}`,
	"Sys.word_size":               `64`,
	"String.length":               `error: String.length is an external…`,
}

var unexported = map[string]string{
	"Shop.secret":              `{pin = 1234; hint = Some "year"}`,
	"Shop.(9)":                 `{pin = 1; hint = None}`,
	"Shop.failure":             `Shop.Private {pin = 1234; hint = Some "year"}`,
	"Shop.last":                `[()]`,
	"Shop.opened":              `(false, 'o')`,
	"Shop.Inner.depth":         "[`Deep 2; `Shallow]",
	"Shop.Inner.Deeper.bottom": `Error 'x'`,
	"Shop.Inner.spliced":       `[|true|]`,
	"Forms.Alias.depth.(0)":    "`Deep 2",
	"Wait.late":                `<not set yet>`,
}

func TestNamesAndForms(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		target := openTyped(t, c.Build(t, shop).Start(t).Target())
		target.expect(t, exported)
		if !c.IsFlambda() {
			target.expect(t, unexported)
		}
		if target.notes != nil {
			t.Errorf("notes: %q", target.notes)
		}
	})
}

func TestNamesAndFormsInBytecode(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		program := shop
		program.Bytecode = true
		target := openTyped(t, c.Build(t, program).Start(t).Target())
		target.expect(t, exported)
		target.expect(t, map[string]string{"Shop.secret": "error: Shop.secret is not exported, and cannot be reached: bytecode…"})
	})
}

func TestBytecodeUnitThatIsStillRunning(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		p := c.Build(t, fixture.Program{Sources: []string{"types/running.ml"}, Bytecode: true}).Start(t)
		openTyped(t, p.Target()).expect(t, map[string]string{
			"Running.sessions":          `[{user = "ada"; visits = 1}]`,
			"Running.sessions.(0).user": `"ada"`,
			"Running.limit":             "Some 2.5",
			"Running.twice":             "error: Running has no module block yet…",
			"Running.later":             "error: Running has no module block yet…",
		})
	})
}

func TestEveryListedPathIsAnExpression(t *testing.T) {
	target := openTyped(t, fixture.Named(t, "5.3").Build(t, shop).Start(t).Target())
	globals, err := target.Globals(func(string) bool { return true })
	if err != nil || len(globals) < 500 || target.notes != nil {
		t.Fatal(len(globals), err, target.notes)
	}
	for _, g := range globals {
		if v, err := target.Value(g.Path, value.Options{}); err != nil || v.Addr != g.Value.Addr || !strings.HasSuffix(g.Value.String(), v.String()) {
			t.Errorf("%s is listed as %v, and evaluates to %v, %v", g.Path, g.Value, v, err)
		}
	}
	for prefix, want := range map[string]string{
		"Sho": "Shop", "Shop.se": "Shop.secret Shop.sessions", "Forms.Alias.D": "Forms.Alias.Deeper",
		"Shop.sessions.(0).": "Shop.sessions.(0).state Shop.sessions.(0).user", "Forms.point.x": "Forms.point.x",
	} {
		if got := strings.Join(target.Complete(prefix), " "); got != want {
			t.Errorf("%s completes to %q, want %q", prefix, got, want)
		}
	}
}

func TestHintsNameTypesFromFiles(t *testing.T) {
	target := openTyped(t, fixture.Named(t, "5.3").Build(t, shop).Start(t).Target())
	for _, c := range [][3]string{
		{"Shop.sessions", "Shop.session list", `[{user = "ada"; state = Active 3}]`},
		{"Shop.sessions", "(bytes * state) list", `[(Bytes.of_string "ada", Active 3)]`},
		{"Shop.sessions", "(_ * _) list", `[("ada", Tag0 3)]`},
		{"Shop.sessions", "string", `(* expected string, found a block with tag 0 and size 2 *) […]`},
		{"Shop.by_name", "session Shop.Names.t", `Shop.Names.of_seq (List.to_seq [("ada", {user = "ada"; state = Active 3})])`},
		{"Shop.secret", "Shop.secret", `{pin = 1234; hint = Some "year"}`},
		{"Forms.point", "type v = { a : float; b : float }", `{a = 1.; b = -2.5}`},
		{"Forms.liar.(0)", "int list", `1 :: (* expected int list, found an integer *) 2`},
		{"Shop.sessions", "Shop.sesion list", "error: in the type, column 1: unknown type Shop.sesion…"},
	} {
		if got := target.show(t, c[0], c[1]); !matches(got, c[2]) {
			t.Errorf("%s as %s:\n got %s\nwant %s", c[0], c[1], got, c[2])
		}
	}
}
