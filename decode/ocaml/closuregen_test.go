package ocaml_test

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/internal/fixture"
)

// markedTypes is how many records of one shape a generated program has.
const markedTypes = 6

// A closureGenerator writes functions that bind marked values in every way that the compiler
// treats specially, and leave them in closures. Only the order of an environment tells them apart.
type closureGenerator struct {
	*rand.Rand
	names int
}

// A local is a variable whose type is the record with some number.
type local struct {
	name string
	typ  int
}

func (g *closureGenerator) fresh(typ int) local {
	g.names++
	return local{fmt.Sprintf("v%d", g.names), typ}
}

// value returns a variable in scope or a new record, and a fresh name for it.
func (g *closureGenerator) value(scope []local) (expr string, name local) {
	if len(scope) > 0 && g.IntN(3) == 0 {
		v := scope[g.IntN(len(scope))]
		return v.name, g.fresh(v.typ)
	}
	typ := g.IntN(markedTypes)
	return fmt.Sprintf("(make%d ())", typ), g.fresh(typ)
}

// bindingForms have the values X and Y, their names x and y, the types S and T, a fresh name f, and the rest.
var bindingForms = []string{
	"let $x = $X in let $y = $Y in $rest",
	"let $x = $X and $y = $Y in $rest",
	"let ($x, $y) = ($X, $Y) in $rest",
	"let ($x, $y) = keep ($X, $Y) in $rest",
	"let ($x, $y) = if keep true then ($X, $Y) else ($X, $Y) in $rest",
	"let ($x, $y) = if keep true then ($X, $Y) else raise Exit in $rest",
	"match ($X, $Y) with ($x, $y) -> $rest",
	"match ($X, $Y) with ($x, $y) -> $rest | exception Exit -> ()",
	"match $X with exception Exit -> () | $x -> let $y = $Y in $rest",
	"match keep (Some $X), $Y with (Some $x, $y) -> $rest | (None, _) -> ()",
	"match keep [ ($X, $Y) ] with [ (_, $f) ] when keep false -> use $f | [ ($x, $y) ] -> $rest | _ -> ()",
	"match keep (Left ($X, $Y)) with Right (_, $f) -> use $f | Left ($x, $y) -> $rest",
	"match keep (Left ($X, $Y)) with Left ($x, $y) | Right ($x, $y) -> $rest",
	"let { second = $y; first = $x } = keep { first = $X; second = $Y } in $rest",
	"let (Wrap $x) = keep (Wrap $X) in let $y = $Y in $rest",
	"let ($x : $S) = $X in let (_ as $y) = $Y in $rest",
	"let $f ($x : $S) ($y : $T) = $rest in $f $X $Y",
	"let $f ($x : $S) ($y : $T) = $rest in if keep true then $f $X $Y else $f $X $Y",
	"let $f (($x : $S), ($y : $T)) = $rest in $f ($X, $Y)",
	"let $f (($x : $S), ($y : $T)) = $rest in (keep $f) ($X, $Y)",
	"let $f ($x : $S) = let $y = $Y in $rest in call (fun () -> $f $X)",
	"let $f ?($x = $X) ($y : $T) = $rest in (keep $f) $Y",
	"let $f ($y : $T) ?($x = $X) () = $rest in (keep $f) $Y ()",
	"let $f ?($x = $X) (($y : $T), ()) = $rest in (keep $f) ($Y, ())",
	"let $f ?($x = $X) = function None -> () | Some ($y : $T) -> $rest in (keep $f) (Some $Y)",
	"let rec $f n ($x : $S) = if n > 0 then $f_ (n - 1) $x else let $y = $Y in $rest and $f_ n x = $f n x in $f 2 $X",
	"(fun ($x : $S) ($y : $T) -> $rest) $X $Y",
	"$X |> fun ($x : $S) -> let $y = $Y in $rest",
	"let* $x = $X and* $y = $Y in $rest",
	"Lazy.force (keep (lazy (let $x = $X and $y = $Y in $rest)))",
	"let module M = struct let $x = $X let $y = $Y let () = $rest end in ()",
	"let open struct let $x = $X end in let $y = $Y in $rest",
	"let module F (A : sig val a : $S end) = struct let $x = A.a let $y = $Y let () = $rest end in let module _ = F (struct let a = $X end) in ()",
	"let exception E of $S in try raise (E $X) with E $x -> let $y = $Y in $rest",
	"for _ = 1 to 1 do let $x = $X and $y = $Y in $rest done",
}

// closureForms have the tuple of some variables, and the first two of them.
var closureForms = []string{
	"hide (fun () -> use $all)",
	"hide (fun () () -> use $all)",
	"hide (lazy (use $all))",
	"hide (let rec f n = if n > 0 then g n else use $a and g n = use $all; f (n - 1) in g)",
	"hide (fun ?(n = 0) () -> use (n, $all))",
	"hide (three $a $b)",
	"hide (let f x y () = use (x, y, $all) in f $b $a)",
}

func (g *closureGenerator) body(scope []local, depth int) string {
	if depth == 0 {
		var some []string
		for _, i := range g.Perm(len(scope))[:2+g.IntN(len(scope)-1)] {
			some = append(some, scope[i].name)
		}
		return strings.NewReplacer("$all", "("+strings.Join(some, ", ")+")", "$a", some[0], "$b", some[1]).Replace(closureForms[g.IntN(len(closureForms))])
	}
	first, x := g.value(scope)
	second, y := g.value(scope)
	return "(" + strings.NewReplacer(
		"$X", first, "$Y", second, "$x", x.name, "$y", y.name, "$S", fmt.Sprint("t", x.typ), "$T", fmt.Sprint("t", y.typ), "$f", g.fresh(0).name,
		"$rest", "("+g.body(append(slices.Clip(scope), x, y), depth-1)+")",
	).Replace(bindingForms[g.IntN(len(bindingForms))]) + ")"
}

func (g *closureGenerator) program(functions int) string {
	var text strings.Builder
	text.WriteString(`let keep = Sys.opaque_identity
let use v = ignore (keep v)
let kept = ref []
let[@inline never] hide v = kept := Obj.repr v :: !kept
let[@inline never] call f = f ()
let[@inline never] three a b () = use (a, b)
let[@inline never] ( let* ) v f = f v
let ( and* ) a b = (a, b)
type ('a, 'b) pair = { mutable first : 'a; second : 'b }
type 'a either = Left of 'a | Right of 'a
type 'a wrap = Wrap of 'a [@@unboxed]
`)
	for i := range markedTypes {
		fmt.Fprintf(&text, "type t%d = { mark%[1]d : string; n%[1]d : int }\n", i)
		fmt.Fprintf(&text, "let[@inline never] make%d () = { mark%[1]d = String.concat \"\" [ \"mark:\"; \"Closures.t%[1]d\" ]; n%[1]d = 1 }\n", i)
	}
	for i := range functions {
		fmt.Fprintf(&text, "let[@inline never] f%d () = %s\nlet () = f%[1]d ()\n", i, g.body(nil, 1+g.IntN(4)))
	}
	return text.String() + `let () = Gc.full_major (); print_endline "ready"; ignore (read_line ())` + "\n"
}

func TestGeneratedClosures(t *testing.T) {
	functions := 60
	if fixture.Long() {
		functions = 500
	}
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		for backend, program := range map[string]fixture.Program{"native": {Strip: c.AtLeast(4, 11)}, "bytecode": {Bytecode: true}} {
			t.Run(backend, func(t *testing.T) {
				g := closureGenerator{Rand: rand.New(rand.NewPCG(1, uint64(crc32.ChecksumIEEE([]byte(c.Name)))))}
				program.Sources = []string{writeFile(t, filepath.Join(t.TempDir(), "closures.ml"), g.program(functions))}
				program.Flags = []string{"-w", "-a"}
				m := analyse(t, c.Build(t, program).Start(t).Target()).marks()
				if len(m.wrong) > 0 {
					t.Errorf("%d wrong types:\n%s", len(m.wrong), strings.Join(m.wrong[:min(len(m.wrong), 20)], "\n"))
				}
				t.Logf("%d right, %d untyped", m.right, len(m.untyped))
				if m.right < functions/2 || m.right < len(m.untyped) && c.AtLeast(4, 11) {
					t.Errorf("too few are typed")
				}
			})
		}
	})
}
