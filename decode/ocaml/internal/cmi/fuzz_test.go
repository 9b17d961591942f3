package cmi

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/internal/fixture"
)

// oneUnit is a program of one unit, which every name stands for. A damaged .cmi
// fails its digest at once, so the interface here is the signature in the .cmt.
type oneUnit struct {
	tree  *Implementation
	slots int
}

func (u oneUnit) Interface(string) (*Interface, error) {
	return &Interface{format: u.tree.format, signature: u.tree.structure.Field(1)}, nil
}

func (u oneUnit) Implementation(string) (*Implementation, error) { return u.tree, nil }
func (u oneUnit) BlockSize(string) int                           { return u.slots }
func (u oneUnit) Report(error)                                   {}

// FuzzTypeFile changes bytes of a real .cmt, and asks the library all that it can answer.
func FuzzTypeFile(f *testing.F) {
	dir := filepath.Dir(fixture.Named(f, "4.14").Build(f, shop).Path) // its files are not compressed
	var files [2][]byte
	for i, name := range []string{"shop.cmt", "forms.cmt"} {
		var err error
		files[i], err = os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(uint8(i), uint8(17), []byte{})
		f.Add(uint8(i), uint8(40), []byte{0, 40, 0, 0x41, 0, 9, 7, 0x05})
	}
	f.Fuzz(func(t *testing.T, which, slots uint8, edits []byte) {
		data := append([]byte(nil), files[which%2]...)
		for ; len(edits) >= 4; edits = edits[4:] {
			data[(int(edits[0])<<16|int(edits[1])<<8|int(edits[2]))%len(data)] = edits[3]
		}
		_, _ = ReadInterface(data)
		tree, err := ReadImplementation(data)
		if err != nil {
			return
		}
		lib := NewLibrary(oneUnit{tree, int(slots)}, types.NewEnv(nil))
		for _, name := range lib.Members("Shop", nil) {
			v, _, _ := lib.Resolve("Shop", []string{name})
			explore(v.Type, 3)
			lib.Members("Shop", []string{name})
			lib.Extension("Shop", []string{name})
		}
		if lib.depth != 0 {
			t.Error("a level of recursion was entered and not left")
		}
	})
}

func explore(t *types.Type, depth int) {
	if l := t.Layout(); depth > 0 && t.String() != "" {
		for _, part := range append(fieldTypes(l.Fields, l.Constructors...), l.Elem) {
			explore(part, depth-1)
		}
	}
}
