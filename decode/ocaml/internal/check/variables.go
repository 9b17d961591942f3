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
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/internal/dwarfscan"
)

// Bounds on the search of one C variable.
const (
	maxNesting = 12
	maxMembers = 1024
)

// A member is a word within a C variable.
type member struct {
	name    string
	offset  int64
	isValue bool // it is declared as a value
}

// members calls visit with each word of a variable that is a scalar.
func members(t dwarf.Type, m member, depth int, visit func(member) bool) bool {
	if depth > maxNesting || t == nil {
		return true
	}
	switch t := t.(type) {
	case *dwarf.TypedefType:
		m.isValue = m.isValue || t.Name == "value"
		return members(t.Type, m, depth+1, visit)
	case *dwarf.QualType:
		return members(t.Type, m, depth+1, visit)
	case *dwarf.StructType:
		for _, f := range t.Field {
			name := strings.Replace(m.name+"."+f.Name, "->.", "->", 1)
			if !members(f.Type, member{name: name, offset: m.offset + f.ByteOffset}, depth+1, visit) {
				return false
			}
		}
		return true
	case *dwarf.ArrayType:
		for i := range min(t.Count, maxMembers, maxMembers*wordSize/max(t.Type.Size(), 1)+1) {
			if !members(t.Type, member{name: fmt.Sprintf("%s[%d]", m.name, i), offset: m.offset + i*t.Type.Size()}, depth+1, visit) {
				return false
			}
		}
		return true
	}
	return t.Size() != wordSize || visit(m)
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

// GlobalName names the word at slot within a C global: by its member if DWARF
// describes that, and else by its offset.
func GlobalName(sym core.Symbol, slot core.Addr) string {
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
	for e, _ := dwarfscan.Next(r); e != nil; e, _ = dwarfscan.Next(r) {
		if expr, _ := e.Val(dwarf.AttrLocation).([]byte); e.Tag == dwarf.TagVariable && string(expr) == location {
			name, t := variableType(data, e)
			members(t, member{name: name}, 0, func(m member) bool {
				if sym.Addr.Add(m.offset) == slot {
					found = m.name
				}
				return sym.Addr.Add(m.offset) < slot
			})
			break
		}
	}
	return found
}

// A Variable is a word that a C frame has in a variable, or in a struct that one points to.
type Variable struct {
	Name    string
	Slot    core.Addr // 0 for a register
	Word    core.Addr
	IsValue bool // it is declared as a value
	Pointer bool // it is a variable that is declared as a C pointer
	Inlined int  // how many inlined calls lie between the frame's function and its own
}

// A scopeReader finds the variables that are in scope in one C frame.
type scopeReader struct {
	proc   *core.Process
	word   func(core.Addr) core.Addr
	module *core.Module
	data   *dwarf.Data
	unit   *dwarf.Entry
	pc     uint64 // as in the file
	regs   op.DwarfRegisters
	found  []Variable
}

// FrameVariables returns the variables of a frame, whose memory it reads
// through word, and whether DWARF describes its function.
func FrameVariables(proc *core.Process, f *unwind.Frame, word func(core.Addr) core.Addr) (found []Variable, described bool) {
	module := proc.ModuleAt(f.Site())
	if module == nil {
		return nil, false
	}
	data, err := module.DWARF()
	if err != nil {
		return nil, false
	}
	s := scopeReader{proc: proc, word: word, module: module, data: data, pc: uint64(f.Site() - module.Bias)}
	s.regs = op.DwarfRegisters{StaticBase: uint64(module.Bias), CFA: int64(f.CFA), ByteOrder: binary.LittleEndian}
	for n, w := range f.Regs.All() {
		s.regs.AddReg(uint64(n), &op.DwarfRegister{Uint64Val: w})
	}
	r := data.Reader()
	s.unit, err = r.SeekPC(s.pc)
	if err != nil {
		return nil, false
	}
	described = s.readScope(r, -1, 0)
	return s.found, described
}

// readScope reads the entries up to the end of a scope that lies within so many
// inlined calls, or outside any function for -1. It reports whether it met the frame's function.
func (s *scopeReader) readScope(r *dwarf.Reader, inlined, depth int) (described bool) {
	const mostScopes = 256
	for e, _ := r.Next(); e != nil && e.Tag != 0; e, _ = r.Next() {
		isScope := e.Tag == dwarf.TagSubprogram || e.Tag == dwarf.TagLexDwarfBlock || e.Tag == dwarf.TagInlinedSubroutine
		within := inlined
		switch {
		case (e.Tag == dwarf.TagVariable || e.Tag == dwarf.TagFormalParameter) && inlined >= 0:
			s.addVariable(e, inlined)
			fallthrough
		case depth > mostScopes, e.Tag != dwarf.TagNamespace && (!isScope || !s.covers(e)):
			r.SkipChildren()
			continue
		case e.Tag == dwarf.TagSubprogram:
			base, inRegister, _ := s.locate(e, dwarf.AttrFrameBase)
			s.regs.FrameBase, within, described = int64(cmp.Or(base, inRegister)), 0, true
		case e.Tag == dwarf.TagInlinedSubroutine:
			within++
		}
		if e.Children && s.readScope(r, within, depth+1) {
			described = true
		}
	}
	return described
}

func (s *scopeReader) covers(e *dwarf.Entry) bool {
	ranges, _ := s.data.Ranges(e)
	return slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= s.pc && s.pc < r[1] })
}

// addVariable adds the words in a variable, and in the struct that it points to.
func (s *scopeReader) addVariable(e *dwarf.Entry, inlined int) {
	name, t := variableType(s.data, e)
	slot, word, ok := s.locate(e, dwarf.AttrLocation)
	if !ok || s.proc.ModuleAt(slot) != nil || strings.HasPrefix(name, "caml__") {
		return
	}
	if pointer, ok := t.(*dwarf.PtrType); ok {
		if slot != 0 {
			word = s.word(slot)
		}
		s.found = append(s.found, Variable{Name: name, Slot: slot, Word: word, Pointer: true, Inlined: inlined})
		if !isStruct(pointer.Type) || word == 0 {
			return
		}
		name, t, slot, word = name+"->", pointer.Type, word, 0
	}
	members(t, member{name: name}, 0, func(m member) bool {
		v := Variable{Name: m.name, Word: word, IsValue: m.isValue, Inlined: inlined}
		if slot != 0 {
			v.Slot = slot.Add(m.offset)
			v.Word = s.word(v.Slot)
		}
		s.found = append(s.found, v)
		return slot != 0 && len(s.found) < maxMembers
	})
}

func isStruct(t dwarf.Type) bool {
	for range maxNesting {
		switch named := t.(type) {
		case *dwarf.TypedefType:
			t = named.Type
		case *dwarf.QualType:
			t = named.Type
		}
	}
	_, ok := t.(*dwarf.StructType)
	return ok
}

// locate returns the address of a variable or, if it is in a register, its contents.
func (s *scopeReader) locate(e *dwarf.Entry, attr dwarf.Attr) (slot, word core.Addr, ok bool) {
	defer func() { // Delve's readers trust their input
		if recover() != nil {
			ok = false
		}
	}()
	expr, _ := e.Val(attr).([]byte)
	switch list := e.Val(attr).(type) {
	case int64:
		expr = s.fromList(int(list))
	case uint64: // clang gives an index in the unit's table of offsets
		base, _ := s.unit.Val(dwarf.AttrLoclistsBase).(int64)
		expr = s.fromList(int(base) + int(binary.LittleEndian.Uint32(s.section("loclists")[uint64(base)+4*list:])))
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
	var list loclist.Reader = loclist.NewDwarf2Reader(s.section("loc"), wordSize)
	if s.unit.AttrField(dwarf.AttrLoclistsBase) != nil || s.version5() {
		list = loclist.NewDwarf5Reader(s.section("loclists"))
	}
	base, _ := s.unit.Val(dwarf.AttrLowpc).(uint64)
	addrBase, _ := s.unit.Val(dwarf.AttrAddrBase).(int64)
	entry, _ := list.Find(offset, 0, base, s.pc, godwarf.ParseAddr(s.section("addr")).GetSubsection(uint64(addrBase)))
	if entry == nil {
		return nil
	}
	return entry.Instr
}

// version5 reads the version in the unit's header, which debug/dwarf keeps to
// itself. That of DWARF 5 is a byte longer than its elders'.
func (s *scopeReader) version5() bool {
	const headerSize, versionAt = 12, 4
	info := s.section("info")
	at := int(s.unit.Offset) - headerSize + versionAt
	return at >= 0 && at+2 <= len(info) && binary.LittleEndian.Uint16(info[at:]) == 5
}

func (s *scopeReader) section(name string) []byte {
	file, _ := s.module.ELF() // which DWARF has read
	data, _ := godwarf.GetDebugSectionElf(file, name)
	return data
}
