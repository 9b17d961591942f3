package cmi

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/internal/fixture"
)

// A sexp is a part of what -dcmm prints.
type sexp struct {
	atom string
	list []sexp
}

var cmmToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[()]|[^\s()"{]*\{[^}]*\}|[^\s()"]+`)

func parseCmm(text string) []sexp {
	stack := [][]sexp{nil}
	text = regexp.MustCompile(`block-hdr\((\d+)\)(\{[^}]*\})?`).ReplaceAllString(text, "$1") // before 4.12
	for _, token := range cmmToken.FindAllString(text, -1) {
		switch top := len(stack) - 1; {
		case token == "(":
			stack = append(stack, nil)
		case token == ")" && top > 0:
			stack[top-1] = append(stack[top-1], sexp{list: stack[top]})
			stack = stack[:top]
		default:
			stack[top] = append(stack[top], sexp{atom: token})
		}
	}
	return stack[0]
}

// A cmmClosure is an allocation of a closure in the compiler's output.
type cmmClosure struct {
	at     typedtree.Position
	fields []sexp
	env    int    // the first field that is a captured value
	in     string // the symbol of the function that allocates it
}

// An entry is one function of a closure.
type entry struct {
	closure *cmmClosure
	offset  int
}

var cmmAlloc = regexp.MustCompile(`^alloc\{([^:;]+):(\d+),(\d+)-(\d+)\}$`)

func findClosures(functions []sexp) (all []*cmmClosure, entries map[string]entry) {
	entries = map[string]entry{}
	var visit func(s sexp, in string)
	visit = func(s sexp, in string) {
		for _, part := range s.list {
			visit(part, in)
		}
		if len(s.list) < 4 {
			return
		}
		m := cmmAlloc.FindStringSubmatch(s.list[0].atom)
		header, _ := strconv.Atoi(s.list[1].atom)
		if m == nil || header&0xff != 247 {
			return
		}
		number := func(i int) int { n, _ := strconv.Atoi(m[i]); return n }
		c := &cmmClosure{at: typedtree.Position{File: m[1], Line: number(2), Start: number(3), End: number(4)}, fields: s.list[2:], in: in}
		for more := true; more; {
			start := c.env
			c.env += 2
			if strings.HasPrefix(c.fields[start].atom, `"caml_`) {
				c.env++
				entries[strings.Trim(c.fields[start+2].atom, `"`)] = entry{c, start}
			} else {
				entries[strings.Trim(c.fields[start].atom, `"`)] = entry{c, start}
			}
			more = c.env < len(c.fields) && c.fields[c.env].atom == strconv.Itoa((c.env+1)<<10|249)
			if more {
				c.env++
			}
		}
		all = append(all, c)
	}
	for _, f := range functions {
		if len(f.list) > 2 && strings.HasPrefix(f.list[0].atom, "function") {
			visit(f, f.list[1].atom)
		}
	}
	return all, entries
}

// fieldName returns the variable that is stored in a field, or "" for a constant.
func fieldName(c *cmmClosure, i int, entries map[string]entry) string {
	field := c.fields[i]
	if name, _, ok := strings.Cut(field.atom, "/"); ok {
		return name
	}
	// (load val (+a env/12 16)) copies from the closure of the enclosing function.
	if outer, ok := entries[c.in]; ok && len(field.list) == 3 && len(field.list[2].list) == 3 && strings.HasPrefix(field.list[2].list[1].atom, "env/") {
		offset, _ := strconv.Atoi(field.list[2].list[2].atom)
		return fieldName(outer.closure, outer.offset+offset/8, entries)
	}
	return ""
}

// compileUnit returns the typed tree of a source, and what -dcmm prints for it.
func compileUnit(t *testing.T, c fixture.Compiler, text []byte, flags ...string) (*typedtree.Unit, []byte) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "subject.ml"), text, 0o644); err != nil {
		t.Fatal(err)
	}
	compile := exec.Command(c.Tool("ocamlopt"), append(flags, "-c", "-g", "-bin-annot", "-dcmm", "-w", "-a", "subject.ml")...)
	compile.Dir = dir
	out, err := compile.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%.2000s", err, out)
	}
	unit, err := NewLibrary(newFolder(t, dir, c.Stdlib(t)), types.NewEnv(nil)).Tree("Subject")
	if err != nil {
		t.Fatal(err)
	}
	return unit, out
}

// compareEnvironments compiles a source, and counts the closures that are predicted
// rightly and those for which there is no prediction of the right length.
func compareEnvironments(t *testing.T, c fixture.Compiler, source string, flags ...string) (right, unknown int) {
	text, err := os.ReadFile(source)
	if err != nil {
		t.Fatal(err)
	}
	unit, out := compileUnit(t, c, text, flags...)
	closures, entries := findClosures(parseCmm(string(out)))
	for _, closure := range closures {
		i := slices.IndexFunc(unit.Funcs, func(f *typedtree.Func) bool { return closure.at.Is(f.Span) })
		if i < 0 {
			continue // a partial application
		}
		var have, want []string
		for _, v := range unit.Environment(unit.Funcs[i], typedtree.Native).Vars {
			have = append(have, v.Name)
		}
		for field := closure.env; field < len(closure.fields); field++ {
			want = append(want, fieldName(closure, field, entries))
		}
		if len(have) != len(want) {
			t.Logf("%s:%d: predicted %v, and the compiler has %q", source, closure.at.Line, have, want)
			unknown++
			continue
		}
		right++
		for i, name := range want {
			// The compiler may know a variable by an alias, but never by its neighbour's name.
			if name != have[i] && slices.Contains(have, name) {
				t.Errorf("%s:%d: predicted %v, and the compiler has %q", source, closure.at.Line, have, want)
				break
			}
		}
	}
	return right, unknown
}

func TestEnvironments(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		if c.IsFlambda() {
			t.Skip("what flambda's closures hold depends on what it inlined, so it is traced and never predicted")
		}
		if right, unknown := compareEnvironments(t, c, fixture.Path("typing/captures.ml")); right < 20 || unknown > 0 {
			t.Errorf("%d closures of the fixture are right, and %d are not predicted", right, unknown)
		}
		modules := "map arg"
		if fixture.Long() {
			modules += " set hashtbl seq format scanf ephemeron weak filename printexc camlinternalFormat camlinternalOO list array"
		}
		var right, unknown int
		for name := range strings.FieldsSeq(modules) {
			r, u := compareEnvironments(t, c, filepath.Join(c.Stdlib(t), name+".ml"))
			right, unknown = right+r, unknown+u
		}
		t.Logf("in the standard library, %d closures are right, and %d are not predicted", right, unknown)
		if right < 20 || unknown*50 > right {
			t.Error("too few are predicted")
		}
	})
}

func TestAFunctionOfAPairIsTupledWhateverItsBody(t *testing.T) {
	const source = "let o = object (self) method one = 1 method f = Sys.opaque_identity (fun (a, b) -> self#one) end"
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		unit, out := compileUnit(t, c, []byte(source))
		if !c.IsFlambda() && !strings.Contains(string(out), "caml_tuplify2") {
			t.Fatal("the compiler did not make it tupled")
		}
		if arity := unit.Funcs[len(unit.Funcs)-1].Arity(); arity != -2 {
			t.Errorf("its arity is %d, want -2", arity)
		}
	})
}
