package check

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/godwarf"
	"github.com/go-delve/delve/pkg/dwarf/loclist"
	"github.com/go-delve/delve/pkg/dwarf/op"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// Bounds on the search of one C variable.
const (
	maxNesting = 8
	maxMembers = 1024
)

// valueMembers calls visit with the name and offset of each part of a variable
// that is declared as a value.
func valueMembers(t dwarf.Type, name string, offset int64, depth int, visit func(name string, offset int64) bool) bool {
	if depth > maxNesting {
		return true
	}
	switch t := t.(type) {
	case *dwarf.TypedefType:
		if t.Name == "value" {
			return visit(name, offset)
		}
		return valueMembers(t.Type, name, offset, depth+1, visit)
	case *dwarf.QualType:
		return valueMembers(t.Type, name, offset, depth+1, visit)
	case *dwarf.StructType:
		for _, f := range t.Field {
			if !valueMembers(f.Type, name+"."+f.Name, offset+f.ByteOffset, depth+1, visit) {
				return false
			}
		}
	case *dwarf.ArrayType:
		for i := range min(t.Count, maxMembers>>(2*depth)) {
			if !valueMembers(t.Type, fmt.Sprintf("%s[%d]", name, i), offset+i*t.Type.Size(), depth+1, visit) {
				return false
			}
		}
	}
	return true
}

// variableType returns the name and type of a variable or parameter, which an
// inlined or separately declared one keeps in another entry.
func variableType(data *dwarf.Data, e *dwarf.Entry) (string, dwarf.Type) {
	for _, attr := range []dwarf.Attr{dwarf.AttrAbstractOrigin, dwarf.AttrSpecification} {
		if offset, ok := e.Val(attr).(dwarf.Offset); ok {
			r := data.Reader()
			r.Seek(offset)
			if origin, _ := r.Next(); origin != nil {
				e = origin
			}
		}
	}
	name, _ := e.Val(dwarf.AttrName).(string)
	offset, ok := e.Val(dwarf.AttrType).(dwarf.Offset)
	if !ok {
		return name, nil
	}
	t, _ := data.Type(offset)
	return name, t
}

// globalName names the word at slot within a C global: by its member if DWARF
// describes that, and else by its offset.
func globalName(sym core.Symbol, slot core.Addr) string {
	found := core.Demangle(sym.Name)
	if slot != sym.Addr {
		found += fmt.Sprintf("+%d", slot-sym.Addr)
	}
	data, err := sym.Module.DWARF()
	if err != nil || sym.Size == wordSize {
		return found
	}
	location := string(binary.LittleEndian.AppendUint64([]byte{byte(op.DW_OP_addr)}, uint64(sym.Addr-sym.Module.Bias)))
	r := data.Reader()
	for e, _ := r.Next(); e != nil; e, _ = r.Next() {
		if expr, _ := e.Val(dwarf.AttrLocation).([]byte); e.Tag == dwarf.TagVariable && string(expr) == location {
			name, t := variableType(data, e)
			valueMembers(t, name, 0, 0, func(member string, offset int64) bool {
				if sym.Addr.Add(offset) == slot {
					found = member
				}
				return sym.Addr.Add(offset) < slot
			})
			break
		}
	}
	return found
}

// A scopeReader finds the variables that are in scope in one C frame.
type scopeReader struct {
	proc    *core.Process
	module  *core.Module
	data    *dwarf.Data
	unit    *dwarf.Entry
	pc      uint64 // as in the file
	regs    op.DwarfRegisters
	holders []holder
}

// frameVariables returns what a frame keeps in variables of type value, and
// whether DWARF describes its function.
func (c *checker) frameVariables(f *threads.Frame) (holders []holder, described bool) {
	module := c.proc.ModuleAt(f.Site())
	data, err := module.DWARF()
	if err != nil {
		return nil, false
	}
	s := scopeReader{proc: c.proc, module: module, data: data, pc: uint64(f.Site() - module.Bias)}
	s.regs = op.DwarfRegisters{StaticBase: uint64(module.Bias), CFA: int64(f.CFA), ByteOrder: binary.LittleEndian}
	for n, w := range f.Regs.All() {
		s.regs.AddReg(uint64(n), &op.DwarfRegister{Uint64Val: w})
	}
	r := data.Reader()
	if s.unit, err = r.SeekPC(s.pc); err != nil {
		return nil, false
	}
	for e, _ := r.Next(); e != nil && e.Tag != dwarf.TagCompileUnit; e, _ = r.Next() {
		switch e.Tag {
		case dwarf.TagSubprogram, dwarf.TagLexDwarfBlock, dwarf.TagInlinedSubroutine:
			if !s.covers(e) {
				r.SkipChildren()
			} else if e.Tag == dwarf.TagSubprogram {
				described = true
				base, inRegister, _ := s.locate(e, dwarf.AttrFrameBase)
				s.regs.FrameBase = int64(cmp.Or(base, inRegister))
			}
		case dwarf.TagVariable, dwarf.TagFormalParameter:
			if described {
				s.addVariable(e)
			}
		}
	}
	return s.holders, described
}

func (s *scopeReader) covers(e *dwarf.Entry) bool {
	ranges, _ := s.data.Ranges(e)
	return slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= s.pc && s.pc < r[1] })
}

// addVariable adds the values in a variable, or in the struct that it points to.
func (s *scopeReader) addVariable(e *dwarf.Entry) {
	name, t := variableType(s.data, e)
	slot, word, ok := s.locate(e, dwarf.AttrLocation)
	if !ok || s.proc.ModuleAt(slot) != nil || strings.HasPrefix(name, "caml__") {
		return
	}
	if pointer, ok := t.(*dwarf.PtrType); ok {
		if slot != 0 {
			w, _ := s.proc.Word(slot)
			word = core.Addr(w)
		}
		s.holders = append(s.holders, holder{name: "the variable " + name, slot: slot, word: word, raw: true})
		if pointer.Type.Size() <= wordSize {
			return
		}
		name, t, slot, word = "(*"+name+")", pointer.Type, word, 0
	}
	valueMembers(t, name, 0, 0, func(member string, offset int64) bool {
		h := holder{name: "the variable " + member, word: word}
		if slot != 0 {
			w, _ := s.proc.Word(slot.Add(offset))
			h.slot, h.word = slot.Add(offset), core.Addr(w)
		}
		s.holders = append(s.holders, h)
		return slot != 0 && len(s.holders) < maxMembers
	})
}

// locate returns the address of a variable or, if it is in a register, its contents.
func (s *scopeReader) locate(e *dwarf.Entry, attr dwarf.Attr) (slot, word core.Addr, ok bool) {
	defer func() { // Delve's readers trust their input
		if recover() != nil {
			ok = false
		}
	}()
	expr, _ := e.Val(attr).([]byte)
	if offset, isList := e.Val(attr).(int64); isList {
		expr = s.fromList(int(offset))
	}
	addr, pieces, err := op.ExecuteStackProgram(s.regs, expr, wordSize, nil)
	switch {
	case err != nil || len(expr) == 0:
		return 0, 0, false
	case len(pieces) == 0:
		return core.Addr(addr), 0, true
	}
	return 0, core.Addr(s.regs.Uint64Val(pieces[0].Val)), pieces[0].Kind == op.RegPiece
}

// fromList returns the entry of a location list that applies at the frame's pc.
func (s *scopeReader) fromList(offset int) []byte {
	section := func(name string) []byte {
		file, _ := s.module.ELF() // which DWARF has read
		data, _ := godwarf.GetDebugSectionElf(file, name)
		return data
	}
	var list loclist.Reader = loclist.NewDwarf2Reader(section("loc"), wordSize)
	if s.unit.AttrField(dwarf.AttrLoclistsBase) != nil || s.version5() {
		list = loclist.NewDwarf5Reader(section("loclists"))
	}
	base, _ := s.unit.Val(dwarf.AttrLowpc).(uint64)
	addrBase, _ := s.unit.Val(dwarf.AttrAddrBase).(int64)
	entry, _ := list.Find(offset, 0, base, s.pc, godwarf.ParseAddr(section("addr")).GetSubsection(uint64(addrBase)))
	if entry == nil {
		return nil
	}
	return entry.Instr
}

// version5 reads the version in the unit's header, which debug/dwarf keeps to
// itself. That of DWARF 5 is a byte longer than its elders'.
func (s *scopeReader) version5() bool {
	const headerSize, versionAt = 12, 4
	file, _ := s.module.ELF()
	info, _ := godwarf.GetDebugSectionElf(file, "info")
	at := int(s.unit.Offset) - headerSize + versionAt
	return at >= 0 && at+2 <= len(info) && binary.LittleEndian.Uint16(info[at:]) == 5
}
