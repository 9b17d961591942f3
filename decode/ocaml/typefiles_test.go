package ocaml_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

func copyDir(t testing.TB, from string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(from)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// rebuiltShop compiles the shop's first unit with one edit to a file.
func rebuiltShop(t *testing.T, file, old, edited string) (dir string) {
	dir = copyDir(t, fixture.Path("types"))
	path := filepath.Join(dir, file)
	writeFile(t, path, strings.Replace(string(readFile(t, path)), old, edited, 1))
	fixture.Run(t, dir, fixture.Named(t, "5.3").Tool("ocamlopt"), "-w", "-a", "-g", "-bin-annot", "-c", "shop.mli", "shop.ml")
	return dir
}

func TestABadFileCostsOnlyItsOwnTypes(t *testing.T) {
	built := movedShop(t)
	other := rebuiltShop(t, "shop.mli", "val sessions", "val last : unit list\nval sessions")
	for name, c := range map[string]struct {
		spoil func(data []byte) []byte // nil removes the file
		why   string
	}{
		"missing":   {nil, "shop.cmi, for Shop, was not found"},
		"empty":     {func([]byte) []byte { return nil }, "shop.cmi: it is empty"},
		"truncated": {func(b []byte) []byte { return b[:len(b)/2] }, "shop.cmi: marshalled data is truncated"},
		"corrupt":   {func(b []byte) []byte { b[len(b)/2] ^= 0x10; return b }, "corrupt"},
		"too new":   {func(b []byte) []byte { return bytes.Replace(b, []byte("I035"), []byte("I037"), 1) }, "newer than 5.4"},
		"not OCaml": {func([]byte) []byte { return []byte("version https://git-lfs") }, "not an OCaml type file"},
		"stale":     {func([]byte) []byte { return readFile(t, filepath.Join(other, "shop.cmi")) }, "shop.cmi: it is from another build"},
	} {
		t.Run(name, func(t *testing.T) {
			exe, dir := privateCopy(t, built)
			path := filepath.Join(dir, "shop.cmi")
			data := readFile(t, path)
			remove(t, dir, "shop.cmi", "shop.cmti")
			if c.spoil != nil {
				writeFile(t, path, string(c.spoil(data)))
			}
			target := openTyped(t, exe.Start(t).Target())
			target.expect(t, map[string]string{"Shop.sessions": "error: Shop.sessions needs a type file: …" + c.why + "…--types"})
			target.expect(t, map[string]string{
				"Forms.errors": `[Not_found; Failure "f"; Stdlib.Exit; Shop.Refused (("ada", Tag0 3), "no")]`,
				"Forms.term":   exported["Forms.term"],
				"Shop.(3)":     `[("ada", Tag0 3)]`,
			})
			if len(target.notes) != 1 || !strings.Contains(target.notes[0], c.why) {
				t.Errorf("notes: %q", target.notes)
			}
		})
	}
}

// movedShop builds the shop and moves its folder, so that no other copy of its type
// files is left where the .cmt files say that they were made.
func movedShop(t *testing.T) string {
	dir := copyDir(t, fixture.Path("types"))
	fixture.Run(t, dir, fixture.Named(t, "5.3").Tool("ocamlopt"), "-w", "-a", "-g", "-bin-annot", "shop.mli", "shop.ml", "forms.ml", "wait.ml", "-o", "shop")
	moved := filepath.Join(t.TempDir(), "moved")
	if err := os.Rename(dir, moved); err != nil {
		t.Fatal(err)
	}
	return moved
}

// privateCopy copies the moved shop to a folder that the test may change.
func privateCopy(t *testing.T, built string) (exe fixture.Executable, dir string) {
	dir = copyDir(t, built)
	path := filepath.Join(dir, "shop")
	return fixture.Executable{Path: path, Command: []string{path}}, dir
}

func remove(t *testing.T, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAStaleFileIsPassedOver(t *testing.T) {
	target := openTyped(t, fixture.Named(t, "5.3").Build(t, shop).Start(t).Target())
	if err := target.AddTypes(rebuiltShop(t, "shop.mli", "val sessions", "val last : unit list\nval sessions")); err != nil {
		t.Fatal(err)
	}
	target.expect(t, map[string]string{"Shop.sessions": exported["Shop.sessions"], "Shop.secret": unexported["Shop.secret"]})
	if len(target.notes) != 1 || !strings.Contains(target.notes[0], "another build") {
		t.Errorf("notes: %q", target.notes)
	}
}

// An implementation can change behind an interface that keeps its digest.
func TestAStaleImplementationNamesNothing(t *testing.T) {
	const old = "let failure = Private secret"
	built := movedShop(t)
	for name, c := range map[string]struct {
		edited string
		files  []string
	}{
		"another number of values": {"let extra = 1\n" + old, []string{"shop.cmt"}},
		"another .cmx":             {"let failure = String.length (String.make 1 'a')", []string{"shop.cmt", "shop.cmx"}},
	} {
		t.Run(name, func(t *testing.T) {
			exe, dir := privateCopy(t, built)
			other := rebuiltShop(t, "shop.ml", old, c.edited)
			for _, file := range c.files {
				writeFile(t, filepath.Join(dir, file), string(readFile(t, filepath.Join(other, file))))
			}
			openTyped(t, exe.Start(t).Target()).expect(t, map[string]string{
				"Shop.sessions": exported["Shop.sessions"],
				"Shop.failure":  "error: …another build…",
			})
		})
	}
}

func TestWithoutImplementations(t *testing.T) {
	exe, dir := privateCopy(t, movedShop(t))
	remove(t, dir, "shop.cmt", "forms.cmi") // forms.cmt starts with a copy of its .cmi
	name := exe.Start(t).KernelCore(t)
	target := openTyped(t, name)
	target.expect(t, map[string]string{
		"Shop.by_name": exported["Shop.by_name"],
		"Forms.term":   exported["Forms.term"],
		"Shop.token":   `(116, 1)`,
		"Shop.secret":  "error: Shop exports no secret\nUnexported values need a .cmt: …dune build @check…",
	})
	if len(target.notes) != 1 || !strings.Contains(target.notes[0], "shop.cmt, for Shop, was not found") {
		t.Errorf("notes: %q", target.notes)
	}
	if err := target.AddTypes(writeFile(t, filepath.Join(dir, "shop.hints"), "type Shop.token = T of char * bool")); err != nil {
		t.Fatal(err)
	}
	target.expect(t, map[string]string{"Shop.token": `T ('t', true)`})
}

func TestDuneProjectAndInstalledLibraries(t *testing.T) {
	dune, dir := fixture.Need(t, "dune"), copyDir(t, fixture.Path("types/project"))
	for _, library := range []string{"compiler-libs", "yojson", "lwt", "zarith", "base"} {
		if _, err := os.Stat(filepath.Join(fixture.Named(t, "4.13").Stdlib(t), library)); err != nil {
			fixture.Missing(t, "the OCaml library "+library)
		}
	}
	fixture.Run(t, dir, dune, "build", "--root", ".")
	path := filepath.Join(dir, "_build", "default", "bin", "main.exe")
	target := openTyped(t, fixture.Executable{Path: path, Command: []string{path}}.Start(t).KernelCore(t))
	const root = `{name = "root"; admin = true}`
	target.expect(t, map[string]string{
		"Main.server":           `{port = 80; users = [` + root + `]}`,
		"Dune__exe__Main.ident": `Ldot (Lident "List", "map")`,
		"Mylib.Server.Inner.x":  `Some ` + root,
		"Mylib.Server.root":     root,
		"Server.root.admin":     `true`,
		"Main.Local":            `Main.Local`,
		"Main.errors":           `[Main.Local true; Mylib.Server.Down ` + root + `]`,
		"Main.json":             "`Assoc [(\"a\", `List [`Int 1; `Null; `Float 2.5])]",
		"Main.parsed.pexp_desc": `Pexp_apply ({pexp_desc = Pexp_ident {txt = Lident "f"; …[(Labelled "x", {pexp_desc = Pexp_constant (Pconst_char 'c');…`,
		"Main.waiting":          `<pending promise>`,
		"Main.proxied":          `(Lwt.return 'p', Lwt.return 'p')`,
		"Main.failed":           `Lwt.fail (Main.Local false)`,
		"Main.numbers":          `[7; 1180591620717411303424]`,
		"Main.ratio":            `{num = 1; den = 3}`,
		"Main.base_list":        `[None; Some 'b']`,
		"Main.base_either":      `First true`,
		"Main.base_sexp":        `List [Atom "a"]`,
		"Main.base_map.tree":    `Leaf ("k", true)`,
		"Clflags.native_code":   `{contents = false}`,
		"Lwt.return_true":       `Lwt.return true`,
		"Z.minus_one":           `-1`,
		"Base.Ordering.all":     `[Less; Equal; Greater]`,
		"Base.Sign.all":         `error: Base.Sign is not linked into this program`,
	})
	if target.notes != nil || target.Installed("Mylib.Server") || !target.Installed("Base.Map") {
		t.Errorf("notes: %q", target.notes)
	}
	checkAllGlobals(t, target)
}

// checkAllGlobals has the libraries' thousands of values confirm the numbering of
// slots: a value in the wrong slot would soon contradict its type.
func checkAllGlobals(t *testing.T, target *typedTarget) {
	globals, err := target.Globals(func(string) bool { return true })
	if err != nil || len(globals) < 10_000 {
		t.Fatal(len(globals), err)
	}
	for _, g := range globals {
		if g.Value.Reason != "" || g.Value.Text == "<not set yet>" {
			t.Errorf("%s : %s = %v", g.Path, g.Type, g.Value)
		}
	}
	for _, note := range target.notes {
		if !strings.Contains(note, "was not found") {
			t.Error(note)
		}
	}
}

// BenchmarkPrint opens a core and prints one value, with types and without.
func BenchmarkPrint(b *testing.B) {
	name := fixture.Named(b, "5.3").Build(b, shop).Start(b).KernelCore(b)
	for _, c := range []struct{ name, expr, hint string }{
		{"untyped", "Shop.(3)", "_"}, {"cmi", "Shop.sessions", ""}, {"cmt", "Shop.secret", ""},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				target, err := ocaml.Open(b.Context(), name, core.Options{})
				if err != nil {
					b.Fatal(err)
				}
				if v, err := target.Value(c.expr, value.Options{Type: c.hint}); err != nil || v.String() == "" {
					b.Fatal(err)
				}
				_ = target.Close()
			}
		})
	}
}

func TestPackedUnits(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		dir := copyDir(t, fixture.Path("types"))
		fixture.Run(t, dir, c.Tool("ocamlopt"), "-w", "-a", "-bin-annot", "-for-pack", "Pack", "-c", "shop.mli", "shop.ml")
		fixture.Run(t, dir, c.Tool("ocamlopt"), "-pack", "shop.cmx", "-o", "pack.cmx")
		fixture.Run(t, dir, c.Tool("ocamlopt"), "pack.cmx", "wait.ml", "-o", "packed")
		path := filepath.Join(dir, "packed")
		target := openTyped(t, fixture.Executable{Path: path, Command: []string{path}}.Start(t).Target())
		target.expect(t, map[string]string{"Pack.Shop.sessions": exported["Shop.sessions"]})
	})
}

func TestInstalledLibrariesAreFoundUnasked(t *testing.T) {
	built := movedShop(t)
	for variable, folder := range map[string]string{
		"OPAMROOT": "default/lib/shop", "OPAM_SWITCH_PREFIX": "lib/shop", "OCAMLPATH": "shop/sub",
	} {
		t.Run(variable, func(t *testing.T) {
			exe, dir := privateCopy(t, built)
			remove(t, dir, "shop.cmi", "shop.cmti")
			root := t.TempDir()
			for _, sub := range []string{folder, ".opam-switch", "default/.opam-switch"} {
				if err := os.MkdirAll(filepath.Join(root, sub), 0o755); err != nil {
					t.Fatal(err)
				}
			}
			writeFile(t, filepath.Join(root, folder, "shop.cmi"), string(readFile(t, filepath.Join(built, "shop.cmi"))))
			t.Setenv(variable, root)
			openTyped(t, exe.Start(t).Target()).expect(t, map[string]string{"Shop.sessions": exported["Shop.sessions"]})
		})
	}
}
