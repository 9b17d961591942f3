package ocaml_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

// withTarget opens a target for the length of use, so that a live one runs on afterwards.
func withTarget(t *testing.T, name string, use func(*ocaml.Target)) {
	t.Helper()
	target, err := ocaml.Open(t.Context(), name, core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer target.Close()
	use(target)
}

func mustValue(t *testing.T, target *ocaml.Target, expr string, o value.Options) value.Value {
	t.Helper()
	v, err := target.Value(expr, o)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestRandomValuesEqualObj(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		program := fixture.Program{Sources: []string{"values/kinds_stubs.c", "values/generate.ml"}, Strip: true}
		if c.Name == "4.14" || c.Name == "5.3-fp" {
			program.Flags = []string{"-ccopt", "-no-pie"}
		}
		p := c.Build(t, program).Start(t, "20", "300")
		snapshot := filepath.Join(t.TempDir(), "snapshot")
		withTarget(t, p.Target(), func(target *ocaml.Target) {
			if err := target.Process().Dump(t.Context(), snapshot); err != nil {
				t.Fatal(err)
			}
		})
		check := func(source, name string) {
			withTarget(t, name, func(target *ocaml.Target) {
				for i, want := range p.Facts("value") {
					v := mustValue(t, target, fmt.Sprintf("%s.(%d)", p.Fact(t, "values"), i), value.Options{Raw: true})
					if got := describeAsObj(t, v); got != want {
						t.Fatalf("%s, value %d:\n got %s\nwant %s", source, i, got, want)
					}
				}
			})
		}
		if n := len(p.Facts("value")); n != 300 {
			t.Fatalf("the program described %d values", n)
		}
		check("process", p.Target())
		check("snapshot", snapshot)
		check("gcore", p.Gcore(t))
		check("kernel core", p.KernelCore(t))
	})
}

// describeAsObj writes v in the notation of generate.ml, by reading its literals back.
func describeAsObj(t *testing.T, v value.Value) string {
	var out strings.Builder
	if v.HasHeader {
		fmt.Fprintf(&out, "(%d/%d ", v.Tag, v.Size)
	}
	switch v.Kind {
	case value.String:
		literal, _ := v.Literal(0)
		fmt.Fprintf(&out, "%x ", unquote(literal))
	case value.Double:
		f, err := strconv.ParseFloat(strings.Replace(v.Text, "neg_", "-", 1), 64)
		if err != nil {
			t.Fatal(err)
		}
		if math.IsNaN(f) {
			out.WriteString("nan ")
		} else {
			fmt.Fprintf(&out, "f%x ", math.Float64bits(f))
		}
	case value.Block, value.DoubleArray:
		next := v.Children(0)
		for child, ok := next(); ok; child, ok = next() {
			out.WriteString(describeAsObj(t, child.Value))
		}
	default:
		out.WriteString(v.Text + " ")
	}
	if v.HasHeader {
		out.WriteString(") ")
	}
	return out.String()
}

var escape = regexp.MustCompile(`\\(\d\d\d|.)`)

func unquote(literal string) string {
	return escape.ReplaceAllStringFunc(literal[1:len(literal)-1], func(e string) string {
		if code, err := strconv.Atoi(e[1:]); err == nil {
			return string([]byte{byte(code)})
		}
		return strings.NewReplacer("n", "\n", "t", "\t", "r", "\r", "b", "\b").Replace(e[1:])
	})
}

// kinds gives how each value of kinds.ml reads. A * stands for anything within one bracket.
var kinds = map[string]string{
	"tuple":      `("qqq", 42, 2.5)`,
	"list":       `[1; 2; 3]`,
	"strings":    `[""; "a\000b"; "café"; "\255\195\169"; "\027[2J\n\""]`,
	"floats":     `[|1.5; 2.; nan; neg_infinity; 1e+100; -0.|]`,
	"boxed":      `(42L, -7l, 9n)`,
	"variants":   `(0, Tag0 (-1.), Tag1 (1, 2))`,
	"atom":       `[||]`,
	"array":      `[|0; 1; 2; 3; 4; 5; 6; 7; 8|]`,
	"map":        `Map [("a", 1); ("b", 2); ("c", 3)]`,
	"set":        `Set [1; 2; 3]`,
	"hashtbl":    `Hashtbl [("key", [1])]`,
	"queue":      `Queue ["x"; "y"]`,
	"buffer":     `Buffer "hello"`,
	"not_map":    `(0, "a", 1, 0, 2)`,
	"not_queue":  `(3, [1], [1])`,
	"not_list":   `("a", [1])`,
	"ring":       `0 :: 1 :: 2 :: <cycle *>`,
	"knot":       `Tag1 (<cycle *>, 7)`,
	"shared":     `((1, "s"), (1, "s"), 1)`,
	"exceptions": `(Kinds.Boom (1, "x"), Failure "no", 1, Not_found)`,
	"closure":    `<fun *> {17}`,
	"partial":    `<fun *> 1 2 (* partial application *)`,
	"infix":      `<fun *> {17}`,
	"lazy":       `<lazy, not yet forced> {<fun *> {17}}`,
	"forward":    `lazy 3.5`,
	"object":     `<object *> {5}`,
	"weak":       `Weak [Some (1, "s"); None]`,
	"matrix":     `<Bigarray float32 2x2> [|[|1.; 2.|]; [|3.; 4.5|]|]`,
	"fortran":    `<Bigarray int16_signed 2x3, Fortran layout> [|[|1; -2; 3|]; [|4; 5; 6|]|]`,
	"channels":   `(<in_channel, fd 0>, <out_channel, fd *, "log.txt">, 0)`,
	"mutex":      `<mutex, locked by thread PID>`,
	"widget":     `<custom "gui.widget", finaliser gui::release>`,
	"damaged": `(<invalid 0x10: unmapped>, <invalid *: misaligned>, <foreign *: kinds_table+16>, ` +
		`<invalid *: bad string padding *>, "fine")`,
}

// nativeKinds adds what only native closures record.
var nativeKinds = map[string]string{
	"partial": `<fun Kinds.add3, arity 3, kinds.ml:19> 1 2 (* partial application *)`,
	"infix":   `<fun Kinds.odd, arity 1, kinds.ml:*> {17}`,
}

// checkKinds compares the values of kinds.ml, at the addresses that it printed, with the tables.
func checkKinds(t *testing.T, name string, printed fixture.Process, tables ...map[string]string) {
	withTarget(t, name, func(target *ocaml.Target) {
		wildcards := strings.NewReplacer(`\*`, `[^<>]*`, "PID", strconv.Itoa(target.Process().PID()))
		for _, table := range tables {
			for kind, want := range table {
				got := mustValue(t, target, printed.Fact(t, kind), value.Options{}).String()
				if !regexp.MustCompile("^" + wildcards.Replace(regexp.QuoteMeta(want)) + "$").MatchString(got) {
					t.Errorf("%s:\n got %s\nwant %s", kind, got, want)
				}
			}
		}
	})
}

func TestEveryKindOfValue(t *testing.T) {
	check := func(t *testing.T, c fixture.Compiler, program fixture.Program, tables ...map[string]string) {
		program.Sources = []string{"values/kinds_stubs.c", "values/kinds.ml"}
		program.Libraries = []string{"unix", "threads"}
		program.NoDebug, program.Flags = true, append(program.Flags, "-g") // no .cmt, so that shapes alone tell
		p := c.Build(t, program).Start(t)
		printed := *p
		p.Next(t)
		checkKinds(t, p.Target(), printed, tables...)
	}
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		t.Run("native", func(t *testing.T) { check(t, c, fixture.Program{Strip: true}, kinds, nativeKinds) })
		t.Run("bytecode", func(t *testing.T) { check(t, c, fixture.Program{Bytecode: true, Flags: []string{"-custom"}}, kinds) })
	})
}

func TestEveryKindOfValueInStoredSnapshots(t *testing.T) {
	for _, release := range []string{"4.14", "5.4"} {
		stored := fixture.Path("values/kinds-" + release)
		printed, err := os.ReadFile(stored + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		checkKinds(t, stored+".zst", fixture.Process{Lines: strings.Split(string(printed), "\n")}, kinds, nativeKinds)
	}
}

func TestZarith(t *testing.T) {
	dir := strings.TrimSpace(fixture.Run(t, "", fixture.Need(t, "ocamlfind"), "query", "zarith"))
	program := fixture.Program{Sources: []string{"values/kinds_stubs.c", "values/bignums.ml"}, Flags: []string{"-I", dir, "zarith.cmxa"}}
	p := fixture.Named(t, "4.13").Build(t, program).Start(t)
	withTarget(t, p.Target(), func(target *ocaml.Target) {
		if got, want := mustValue(t, target, p.Fact(t, "address"), value.Options{}).String(), p.Fact(t, "text"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
