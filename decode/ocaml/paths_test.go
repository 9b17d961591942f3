package ocaml_test

import (
	"fmt"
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

func (c heapCase) suspects() []heap.Suspect {
	c.Helper()
	tree, err := c.Tree(c.Context())
	c.check(err)
	suspects, err := tree.Suspects(c.Context())
	c.check(err)
	if len(suspects) == 0 {
		c.Fatal("no suspect")
	}
	return suspects
}

// wantTyped checks the share of the heap that has a type, and how many blocks have one.
func (c heapCase) wantTyped(name string, blocks int64) {
	c.Helper()
	groups, err := c.Groups(c.Context(), "type")
	c.check(err)
	var untyped int64
	for _, g := range groups {
		if strings.HasPrefix(g.Name, heap.Untyped) {
			untyped += g.Bytes
		}
	}
	if untyped*20 > c.Bytes {
		c.Errorf("%d of %d bytes are untyped", untyped, c.Bytes)
	}
	if found := c.ofType(name).Blocks; found != blocks {
		c.Errorf("%d blocks of %s, want %d", found, name, blocks)
	}
}

// wantSuspect checks the first suspect, and that its path leads to it.
func (c heapCase) wantSuspect(path, name string, elements int64) heap.Suspect {
	c.Helper()
	s := c.suspects()[0]
	if s.Path != path || s.Name != name || s.Elements != elements {
		c.Errorf("the suspect is %s, a %s of %d; want %s, a %s of %d", s.Path, s.Name, s.Elements, path, name, elements)
	}
	if v := mustValue(c.T, c.target, s.Path, value.Options{}); v.Addr != s.Addr {
		c.Errorf("%s is at %v, and the suspect at %v", s.Path, v.Addr, s.Addr)
	}
	return s
}

func (c heapCase) wantValue(expr, want string) {
	c.Helper()
	if got := mustValue(c.T, c.target, expr, value.Options{}).String(); got != want {
		c.Errorf("%s is %s, want %s", expr, got, want)
	}
}

// wantNoMismatch checks that a library's casts do not look like faults.
func (c heapCase) wantNoMismatch() {
	c.Helper()
	report, err := c.target.Verify(c.Context())
	c.check(err)
	skipsTypes := slices.ContainsFunc(report.Skipped, func(what string) bool { return strings.Contains(what, "types") })
	if len(report.Findings) > 0 || skipsTypes {
		c.Errorf("verify gives %+v", report)
	}
}

func diffOf(before, after heapCase) []heap.Change {
	old, err := before.Tree(before.Context())
	before.check(err)
	current, err := after.Tree(after.Context())
	after.check(err)
	changes, err := heap.Diff(after.Context(), old, current)
	after.check(err)
	return changes
}

func TestServerOnLwt(t *testing.T) {
	const cache = "callback (main.ml:26) › ctx.render › cache.contents"
	p := fixture.Server(t).Stripped(t).Start(t)
	first := analyse(t, p.Target())
	first.wantTyped("Session.t", p.Int(t, "visitors"))
	s := first.wantSuspect(cache, "(string, Store.Page.t Store.Memo.entry) Map.t", 1000)
	first.wantValue(cache+`.{"/tea?user=user-7"}.value.title`, `"Shop: /tea?user=user-7"`)
	first.wantValue(`callback (main.ml:26) > ctx.sessions.{"user-2"}.role`, "Member 1")
	// Its interface makes LargeFile an alias of a submodule of Stdlib.
	if got, want := mustValue(t, first.target, "Shadow_stdlib.LargeFile.pos_in", value.Options{}), mustValue(t, first.target, "Stdlib.LargeFile.pos_in", value.Options{}); got.Addr != want.Addr {
		t.Errorf("the alias gives %v, want %v", got, want)
	}
	first.wantValue(s.Addr.String()+`.{"/tea?user=user-7"}.hits`, "1")

	reasons, err := first.Why(t.Context(), s.Addr, 5)
	first.check(err)
	if path := reasons.Paths[0]; path.Expr != cache || len(path.Alike) == 0 || !strings.HasPrefix(path.Hops[0].Step, "Lwt") {
		t.Errorf("why gives %+v", path)
	}

	p.Ask(t, "connect")
	connected := analyse(t, p.Target())
	connected.wantNoMismatch()
	for _, c := range diffOf(first, connected) {
		if max(c.Delta, -c.Delta) > 100_000 || strings.Contains(c.Path, "cache") {
			t.Errorf("one idle connection gives %+v", c)
		}
	}

	p.Next(t)
	changes := diffOf(connected, analyse(t, p.Target()))
	i := slices.IndexFunc(changes, func(c heap.Change) bool { return c.Path == cache })
	if i < 0 || i > 2 || changes[i].OldCount != 1000 || changes[i].NewCount != 2000 {
		t.Errorf("the growth of the cache is not among the first of %+v", changes)
	}
}

func TestServerOnEio(t *testing.T) {
	const workers = 4 // each has taken one
	p := fixture.Unstable(t).Dune(t, "eio", "main.exe", "@check").Stripped(t).Start(t)
	c := analyse(t, p.Target())
	c.wantTyped("Main.job", p.Int(t, "jobs"))
	c.wantNoMismatch()
	if s := c.suspects()[0]; !strings.HasSuffix(s.Path, ") › jobs") || s.Elements != p.Int(t, "jobs")-workers {
		t.Errorf("the suspect is %+v", s)
	}
	c.wantValue("serve (main.ml:15) › stats.accepted", p.Fact(t, "jobs"))
}

func TestCutCollectionGuessAndPin(t *testing.T) {
	fixture.Each(t, func(t *testing.T, compiler fixture.Compiler) {
		p := compiler.Build(t, fixture.Program{Sources: []string{"typing/buckets.ml"}}).Start(t)
		c := analyse(t, p.Target())
		s := c.wantSuspect("Buckets.table", "(int list, string) Hashtbl.t", 4000)
		if len(c.suspects()) != 1 || s.Retained*10 < c.Bytes*9 || !strings.Contains(s.Remark, "every entry is in one bucket") {
			t.Errorf("the suspects are %+v", c.suspects())
		}
		c.wantValue("Buckets.first_line", "<fun Buckets.first_line, arity 1, buckets.ml:10>")

		if known, guessed := c.ofType("Buckets.part").Blocks, c.ofType("Buckets.part?").Blocks; known != 0 || guessed != 100 {
			t.Errorf("behind Obj.t, %d parts are typed and %d guessed", known, guessed)
		}
		array := mustValue(t, c.target, "Buckets.hidden.contents", value.Options{}).Addr
		c.check(c.target.AddTypes(writeFile(t, filepath.Join(t.TempDir(), "pins.ml"), fmt.Sprintf("val %v : Buckets.part array\n", array))))
		if pinned := c.ofType("Buckets.part").Blocks; pinned != 100 {
			t.Errorf("a pin types %d parts", pinned)
		}
	})
}

func TestDegenerateTables(t *testing.T) {
	fixture.Each(t, func(t *testing.T, compiler fixture.Compiler) {
		p := compiler.Build(t, fixture.Program{Sources: []string{"typing/skewed.ml"}}).Start(t)
		remarks := map[string]string{}
		for _, s := range analyse(t, p.Target()).suspects() {
			remarks[s.Path], _, _ = strings.Cut(s.Remark, ", so that")
		}
		for path, want := range map[string]string{
			"Skewed.even":   "",
			"Skewed.skewed": fmt.Sprintf("It is degenerate: %d of its entries are in one bucket", p.Int(t, "skewed")),
			"Skewed.single": "It is degenerate: every entry is in one bucket",
		} {
			if got, isSuspect := remarks[path]; !isSuspect || got != want {
				t.Errorf("%s should have the remark %q among %q", path, want, remarks)
			}
		}
	})
}

func TestPackedLibrary(t *testing.T) {
	fixture.Each(t, func(t *testing.T, compiler fixture.Compiler) {
		dir := copyDir(t, fixture.Path("typing/pack"))
		for _, args := range []string{"-for-pack Depot -c stock.ml", "-pack stock.cmx -o depot.cmx", "depot.cmx shop.ml -o shop"} {
			fixture.Run(t, dir, compiler.Tool("ocamlopt"), strings.Fields("-g -bin-annot "+args)...)
		}
		exe := filepath.Join(dir, "shop")
		p := fixture.Executable{Path: exe, Command: []string{exe}}.Start(t)
		if found := analyse(t, p.Target()).ofType("part").Blocks; found != 5000 {
			t.Errorf("with the member's files, %d parts are typed", found)
		}

		remove(t, dir, "stock.cmi", "stock.cmt", "stock.cmx")
		c := analyse(t, p.Target())
		c.wantSuspect("Depot.Stock.parts.contents", "Depot.Stock.part list", 3000)
		globals, err := c.target.Globals(func(unit string) bool { return strings.HasPrefix(unit, "Depot") })
		if err != nil || len(globals) != 2 || globals[0].Path != "Depot.Stock.parts" {
			t.Errorf("the globals are %+v, %v", globals, err)
		}
	})
}

// Without the .cmt, a path still starts at the function, and a note says what is missing.
func TestMissingSourceIsNoted(t *testing.T) {
	dir := copyDir(t, filepath.Dir(fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"typing/inside.ml"}, Strip: true}).Path))
	exe := fixture.Executable{Command: []string{filepath.Join(dir, "inside")}}
	remove(t, dir, "inside.cmt")
	var notes []string
	observer := core.Observer{Note: func(text string) { notes = append(notes, text) }}
	target, err := ocaml.Open(t.Context(), exe.Start(t).Target(), core.Options{Observer: observer})
	if err != nil {
		t.Fatal(err)
	}
	defer target.Close()
	c := heapCase{T: t, target: target}
	c.Analysis, err = target.Heap(t.Context())
	c.check(err)
	c.wantSuspect("fun (inside.ml:6) › .(2)", "Hashtbl", 3000)
	if !slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, "stays untyped because inside.cmt") }) {
		t.Errorf("the notes are %q", notes)
	}
}
