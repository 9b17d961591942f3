package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/camlscope/camlscope/internal/fixture"
)

// TestReleasedNamesCompile builds, in a module of its own, a file for each
// release that uses every name which that release exported.
func TestReleasedNamesCompile(t *testing.T) {
	const module = "github.com/camlscope/camlscope"
	dir, root := t.TempDir(), filepath.Dir(fixture.Path(""))
	if err := os.CopyFS(dir, os.DirFS(fixture.Path("released"))); err != nil {
		t.Fatal(err)
	}
	fixture.Run(t, root, "cp", "go.mod", "go.sum", dir)
	fixture.Run(t, dir, "go", "mod", "edit", "-module", "example.com/user", "-require", module+"@v0.0.0", "-replace", module+"="+root)
	if built := fixture.Run(t, dir, "go", "list", "-export", "./..."); built == "" {
		t.Error("no release is stored")
	}
}
