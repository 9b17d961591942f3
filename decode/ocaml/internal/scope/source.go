package scope

import (
	"crypto/md5"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
)

// Source returns the lines of a file, named as the frame tables name it. A .cmt has
// only its source's path and digest, so the file must be there too, unchanged.
func (s *Scope) Source(file string) []string {
	module := strings.ToLower(strings.TrimSuffix(path.Base(file), ".ml"))
	var texts []string
	for key, u := range s.files.linked() {
		if name := strings.ToLower(u.Name); name != module && !strings.HasSuffix(name, "__"+module) {
			continue
		}
		tree, err := s.files.Implementation(key)
		if err == nil && sameFile(strings.TrimSuffix(tree.SourceFile, preprocessed), file) {
			texts = append(texts, s.readSource(tree, s.files.trees[key].path))
		}
	}
	// With a bare name, such as list.ml, the units of two libraries may both fit.
	if len(texts) != 1 {
		return nil
	}
	return strings.Split(texts[0], "\n")
}

// preprocessed ends the name of what dune makes of a file for a ppx.
const preprocessed = ".pp.ml"

// sameFile reports whether two paths, either of which may be relative, can be of one file.
func sameFile(a, b string) bool {
	a, b = "/"+strings.TrimLeft(strings.TrimSuffix(a, ".ml"), "./"), "/"+strings.TrimLeft(strings.TrimSuffix(b, ".ml"), "./")
	return strings.HasSuffix(a, b) || strings.HasSuffix(b, a)
}

// readSource looks where the unit was compiled, and in the folders around its .cmt.
func (s *Scope) readSource(tree *cmi.Implementation, cmt string) string {
	const levels = 3 // dune keeps a .cmt in .NAME.objs/byte
	candidates := []string{filepath.Join(tree.BuildDir, tree.SourceFile)}
	for dir, i := filepath.Dir(cmt), 0; i < levels; dir, i = filepath.Dir(dir), i+1 {
		candidates = append(candidates, filepath.Join(dir, path.Base(tree.SourceFile)))
	}
	for _, candidate := range slices.Backward(candidates) {
		text, err := s.files.read(candidate)
		if sum := md5.Sum(text); err != nil || string(sum[:]) != tree.SourceDigest {
			continue
		}
		if stem, ok := strings.CutSuffix(candidate, preprocessed); ok { // dune's copy of the original lies beside it
			text, _ = s.files.read(stem + ".ml")
		}
		return string(text)
	}
	return ""
}
