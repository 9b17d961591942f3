package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/internal/fixture"
)

// TestImportsGoOneWay keeps docs/architecture.md true.
func TestImportsGoOneWay(t *testing.T) {
	const module = "github.com/camlscope/camlscope/"
	layers := []string{"core", "decode", "delveplug", "cmd"}
	layer := func(pkg string) int {
		top, _, _ := strings.Cut(pkg, "/")
		return slices.Index(layers, top)
	}
	// The other packages below decode serve every runtime, or are another runtime.
	isNeutral := func(pkg string) bool {
		return strings.HasPrefix(pkg, "decode/") && !strings.HasPrefix(pkg, "decode/ocaml")
	}
	ocaml := []string{"decode", "decode/ocaml"}

	edges := 0
	listing := fixture.Run(t, "", "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...")
	for line := range strings.Lines(listing) {
		imports := strings.Fields(line)
		from := strings.TrimPrefix(imports[0], module)
		for _, path := range imports[1:] {
			to, ours := strings.CutPrefix(path, module)
			if !ours {
				continue
			}
			edges++
			if layer(from) >= 0 && layer(to) > layer(from) || isNeutral(from) && slices.Contains(ocaml, to) {
				t.Errorf("%s imports %s", from, to)
			}
		}
	}
	if edges == 0 {
		t.Fatal("go list showed no imports between the packages")
	}
}
