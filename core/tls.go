package core

import (
	"debug/elf"
	"fmt"
)

// ThreadLocal returns the address of thread t's copy of a TLS symbol.
func (p *Process) ThreadLocal(t Thread, s Symbol) (Addr, error) {
	if s.Kind != TLS {
		return 0, fmt.Errorf("%s is not a thread-local variable", s.Name)
	}
	if t.Regs.TLS == 0 {
		return 0, fmt.Errorf("the target does not record the thread pointer of thread %d", t.ID)
	}
	block, err := p.tlsBlock(t.Regs.TLS, s.Module)
	if err != nil {
		return 0, fmt.Errorf("cannot find %s in thread %d: %w", s.Name, t.ID, err)
	}
	return block + s.Addr, nil
}

// tlsBlock returns where a module's thread-local block starts, for the thread
// pointer tp. See Drepper, "ELF Handling For Thread-Local Storage".
func (p *Process) tlsBlock(tp Addr, m *Module) (Addr, error) {
	prog, ok := m.headers.segment(elf.PT_TLS)
	if !ok {
		return 0, fmt.Errorf("%s has no thread-local storage", m.Path)
	}
	if m != p.exe {
		return p.libraryTLSBlock(tp, m)
	}
	align := max(prog.Align, 1)
	if p.arch == ARM64 {
		const controlBlockSize = 16
		return tp + Addr(alignUp(controlBlockSize, align)), nil
	}
	return tp - Addr(alignUp(prog.Vaddr+prog.Memsz, align)-prog.Vaddr), nil
}

// libraryTLSBlock finds a library's block the way its own code does: through
// the entries that the dynamic linker filled in its global offset table.
func (p *Process) libraryTLSBlock(tp Addr, m *Module) (Addr, error) {
	const relaSize = 24
	relocations, _, _ := m.Section(".rela.dyn")
	symbols, _, _ := m.Section(".dynsym")
	var moduleID uint64
	for ; len(relocations) >= relaSize; relocations = relocations[relaSize:] {
		info, addend := wordAt(relocations, 8), wordAt(relocations, 16)
		isOffset, isID := p.arch.tlsRelocation(elf.R_TYPE64(info))
		entry, ok := slice(symbols, uint64(elf.R_SYM64(info))*elf.Sym64Size, elf.Sym64Size)
		if !isOffset && !isID || !ok || elf.R_SYM64(info) != 0 && le.Uint16(entry[6:]) == 0 {
			continue // not about a variable of this library
		}
		got, err := p.Word(m.Bias + Addr(wordAt(relocations, 0)))
		if err != nil {
			return 0, err
		}
		if isOffset {
			return tp + Addr(got-wordAt(entry, 8)-addend), nil
		}
		moduleID = got
	}
	if moduleID == 0 {
		return 0, fmt.Errorf("%s does not say where its thread-local storage is", m.Path)
	}
	return p.dynamicTLSBlock(tp, moduleID)
}

// tlsRelocation reports whether a relocation stores an offset from the thread
// pointer, or a module's number.
func (a Arch) tlsRelocation(kind uint32) (offset, moduleID bool) {
	if a == ARM64 {
		return kind == uint32(elf.R_AARCH64_TLS_TPREL64), kind == uint32(elf.R_AARCH64_TLS_DTPMOD64)
	}
	return kind == uint32(elf.R_X86_64_TPOFF64), kind == uint32(elf.R_X86_64_DTPMOD64)
}

// dynamicTLSBlock reads glibc's dynamic thread vector, of two words a module.
func (p *Process) dynamicTLSBlock(tp Addr, moduleID uint64) (Addr, error) {
	if p.arch == AMD64 {
		tp += 8
	}
	vector, err := p.Word(tp)
	if err != nil {
		return 0, err
	}
	block, err := p.Word(Addr(vector + 16*moduleID))
	if err == nil && (block == 0 || block == ^uint64(0)) {
		err = fmt.Errorf("the thread has not used the storage of module %d", moduleID)
	}
	return Addr(block), err
}
