package ocaml_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

var till = fixture.Program{Sources: []string{"bundle/till.ml"}}

const tillSales = `{contents = [{item = "tea"; cents = 250}]}`

// shipped returns a copy of an executable, in a folder that holds nothing else.
func shipped(t *testing.T, built fixture.Executable) fixture.Executable {
	t.Helper()
	path := filepath.Join(t.TempDir(), filepath.Base(built.Path))
	fixture.Run(t, "", "cp", built.Path, path)
	built.Command = slices.Clone(built.Command)
	built.Command[slices.Index(built.Command, built.Path)] = path
	built.Path = path
	return built
}

func surveyExecutable(t *testing.T, path, bundle string) lang.TypeFiles {
	t.Helper()
	exe, err := ocaml.OpenExecutable(path, core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return must(exe.TypeFiles(t.Context(), bundle))(t)
}

func unitTypes(t *testing.T, files lang.TypeFiles, name string) lang.UnitTypes {
	t.Helper()
	i := slices.IndexFunc(files.Units, func(u lang.UnitTypes) bool { return u.Name == name })
	if i < 0 {
		t.Fatalf("no unit %s in %+v", name, files)
	}
	return files.Units[i]
}

func wantSales(t *testing.T, target *ocaml.Target) {
	t.Helper()
	if got := mustValue(t, target, "Till.sales", value.Options{}).String(); got != tillSales && got != `ref [{item = "tea"; cents = 250}]` {
		t.Errorf("Till.sales is %s", got)
	}
}

func TestABundleTravels(t *testing.T) {
	interpreted := till
	interpreted.Bytecode = true
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		if !c.AtLeast(4, 11) {
			return
		}
		for _, program := range []fixture.Program{till, interpreted} {
			if program.Bytecode && !c.HasBytecode() {
				continue
			}
			built := c.Build(t, program)
			exe := shipped(t, built)
			if u := unitTypes(t, surveyExecutable(t, exe.Path, ""), "Till"); u.Interface != "" {
				t.Fatalf("far from its build, Till has %+v", u)
			}
			// Found by its id, in a folder of bundles.
			folder := t.TempDir()
			bundle := surveyExecutable(t, built.Path, folder).Bundle
			t.Setenv("CAMLSCOPE_BUNDLES", folder)
			files := must(openTarget(t, exe.Start(t).Target()).TypeFiles(t.Context(), ""))(t)
			own, standard := unitTypes(t, files, "Till"), unitTypes(t, files, "Stdlib")
			if !own.Own || !strings.HasPrefix(own.Implementation, bundle) || standard.Own || !strings.HasPrefix(standard.Interface, bundle) {
				t.Errorf("with %s, the process has %+v and %+v", bundle, own, standard)
			}
		}
	})
}

func TestABundleBesideTheExecutableIsFound(t *testing.T) {
	built := fixture.Named(t, "5.3").Build(t, till)
	exe := shipped(t, built.Stripped(t))
	surveyExecutable(t, built.Path, exe.Path+".types")
	wantSales(t, openTarget(t, exe.Start(t).Target()))
}

func TestTheStoredBundleOfVersion1(t *testing.T) {
	target := openTarget(t, shipped(t, fixture.Named(t, "4.14").Build(t, till)).Start(t).Target())
	if err := target.AddTypes(fixture.Path("bundle/format-1.types")); err != nil {
		t.Fatal(err)
	}
	wantSales(t, target)
	if u := unitTypes(t, must(target.TypeFiles(t.Context(), ""))(t), "Till"); u.Implementation == "" {
		t.Errorf("Till has %+v", u)
	}
}

func TestTheImplementationOfAnotherBuildIsRefused(t *testing.T) {
	c, edited := fixture.Named(t, "5.3"), till
	source := strings.Replace(string(readFile(t, fixture.Path(till.Sources[0]))), "let sales", "let price x = x + 1\nlet sales", 1)
	dir := t.TempDir()
	mli := writeFile(t, filepath.Join(dir, "till.mli"), "val price : int -> int")
	edited.Sources = []string{mli, writeFile(t, filepath.Join(dir, "till.ml"), source)}
	exe := shipped(t, c.Build(t, edited))
	writeFile(t, edited.Sources[1], strings.Replace(source, "x + 1", "x + 2", 1))
	surveyExecutable(t, c.Build(t, edited).Path, exe.Path+".types")
	if u := unitTypes(t, surveyExecutable(t, exe.Path, ""), "Till"); u.Interface == "" || !strings.Contains(u.Refused, "another build") {
		t.Errorf("Till has %+v", u)
	}
}

func TestBadBundlesAreRefused(t *testing.T) {
	var newer bytes.Buffer
	archive := zip.NewWriter(&newer)
	must(must(archive.Create("camlscope-types.json"))(t).Write([]byte(`{"version": 2, "id": 7}`)))(t)
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	stored := readFile(t, fixture.Path("bundle/format-1.types"))
	exe := must(ocaml.OpenExecutable(fixture.Named(t, "4.14").Build(t, till).Path, core.Options{}))(t)
	for why, data := range map[string][]byte{"version 2": newer.Bytes(), "cut short": stored[:len(stored)/2]} {
		err := exe.AddTypes(writeFile(t, filepath.Join(t.TempDir(), "bundle"), string(data)))
		if err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
}

func TestAReleaseBuildIsToldWhatMakesItsTypes(t *testing.T) {
	dir := t.TempDir()
	fixture.Run(t, dir, "cp", fixture.Path(till.Sources[0]), ".")
	writeFile(t, filepath.Join(dir, "dune-project"), "(lang dune 2.9)")
	writeFile(t, filepath.Join(dir, "dune"), "(executable (name till))")
	dune := func(target string) {
		fixture.Run(t, dir, "env", "-i", "PATH=/usr/bin", fixture.Need(t, "dune"), "build", "--release", "--cache=disabled", target)
	}
	path := filepath.Join(dir, "_build/default/till.exe")
	dune("./till.exe")
	// Only the native compiler has run, which dune does not ask for a .cmt.
	if err := os.RemoveAll(filepath.Join(dir, "_build/default/.till.eobjs/byte/dune__exe__Till.cmt")); err != nil {
		t.Fatal(err)
	}
	if files := surveyExecutable(t, path, ""); !strings.Contains(strings.Join(files.Advice, ""), "dune build @check") {
		t.Errorf("the advice is %q", files.Advice)
	}
	dune("@check")
	if u := unitTypes(t, surveyExecutable(t, path, ""), "Till"); u.Implementation == "" {
		t.Errorf("after @check, Till has %+v", u)
	}
}

// The libraries lie only under the root of the process, and then only in the snapshot.
func TestASnapshotCarriesTheTypesOfLibraries(t *testing.T) {
	c, root := fixture.Named(t, "5.3"), t.TempDir()
	library := filepath.Join(root, "usr/lib/ocaml/till")
	built := c.Build(t, till)
	fixture.Run(t, "", "mkdir", "-p", library)
	fixture.Run(t, filepath.Dir(built.Path), "cp", "till.cmi", "till.cmt", library)
	process := must(ocaml.Open(t.Context(), shipped(t, built).Start(t).Target(), core.Options{Sysroot: root}))(t)
	defer process.Close()
	snapshot := filepath.Join(t.TempDir(), "snapshot")
	if err := errors.Join(process.Dump(t.Context(), snapshot), os.RemoveAll(library)); err != nil {
		t.Fatal(err)
	}
	target := openTarget(t, snapshot)
	wantSales(t, target)
	if u := unitTypes(t, must(target.TypeFiles(t.Context(), ""))(t), "Till"); u.Own {
		t.Errorf("in the snapshot, the library has become the program's own: %+v", u)
	}
}
