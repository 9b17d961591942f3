package ocaml

import (
	"fmt"
	"io"
	"os"

	"github.com/camlscope/camlscope/decode/ocaml/internal/bundle"
	"github.com/camlscope/camlscope/decode/ocaml/internal/scope"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
)

func (t *Target) names() *scope.Scope { return t.program.scope }

// typeText returns "" if the type of ref is not known.
func typeText(ref view.Ref) string {
	if ref.Type == nil {
		return ""
	}
	return ref.Type.String()
}

// AddTypes adds a source of types, which goes before those that are found unasked.
// The path names a folder to search in depth for .cmi, .cmti and .cmt files, one
// such file, a bundle of them, or else a file of hints: declarations in OCaml's syntax.
func (t *Target) AddTypes(path string) error {
	t.forgetHeap() // its roots have the old names
	defer t.program.closures.Reset()
	defer t.program.locals.Reset()
	defer t.program.lifted.Reset()
	return addTypes(t.names(), path)
}

func addTypes(s *scope.Scope, path string) error {
	if bundle.Is(path) {
		return s.AddBundle(path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() || scope.IsTypeFile(path) {
		s.AddPlace(path)
		return nil
	}
	src, err := io.ReadAll(io.LimitReader(file, types.MaxHintsSize+1))
	if err != nil {
		return fmt.Errorf("reading hints: %w", err)
	}
	defer s.Reset()
	return s.Env().Load(path, src)
}
