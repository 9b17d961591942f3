package scope

import (
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// fileUnit returns the name that a unit has in its own type files. That of a member of a
// -pack library lacks the pack's.
func (f *files) fileUnit(unit string) string {
	if f.linked()[unit].Pack == "" {
		return unit
	}
	name := repr.UnitName(unit)
	return name[strings.LastIndexByte(name, '.')+1:]
}

// packedType returns the type that a pack's interface gives to a member, or nil. A pack is
// often installed without the files of its members.
func (s *Scope) packedType(member code.Unit) *types.Type {
	pack, linked := s.Unit(member.Pack)
	path, within := strings.CutPrefix(repr.UnitName(member.Name), repr.UnitName(member.Pack)+".")
	process, isRunning := s.files.program().(running)
	if !linked || !within || !isRunning {
		return nil
	}
	v, rest, err := s.lib.Resolve(pack.Name, strings.Split(path, "."))
	if err != nil || len(rest) > 0 || v.Unit != pack.Name {
		return nil
	}
	// If the interface hides or reorders anything, the pack holds a copy of the member.
	at, reader := pack.Block, process.Reader()
	for _, slot := range v.Slots {
		w, _ := reader.Word(at.Add(int64(slot) * repr.WordSize)) // zero is no block
		at = repr.Word(w).Addr()
	}
	if at != member.Block {
		return nil
	}
	return v.Type
}
