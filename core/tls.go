package core

import (
	"debug/elf"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/internal/raw"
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
	prog, ok := m.headers.Segment(elf.PT_TLS)
	if !ok {
		return 0, fmt.Errorf("%s has no thread-local storage", m.Path)
	}
	if m != p.exe {
		return p.libraryTLSBlock(tp, m)
	}
	align := max(prog.Align, 1)
	if p.arch == ARM64 {
		const controlBlockSize = 16
		return tp + Addr(raw.AlignUp(controlBlockSize, align)), nil
	}
	return tp - Addr(raw.AlignUp(prog.Vaddr+prog.Memsz, align)-prog.Vaddr), nil
}

// libraryTLSBlock finds a library's block the way its own code does: through
// the entries that the dynamic linker filled in its global offset table.
func (p *Process) libraryTLSBlock(tp Addr, m *Module) (Addr, error) {
	const relaSize = 24
	symbols, _, _ := m.Section(".dynsym")
	for _, name := range []string{".rela.plt", ".rela.dyn"} {
		for rela, _, _ := m.Section(name); len(rela) >= relaSize; rela = rela[relaSize:] {
			info := raw.WordAt(rela, 8)
			model := tlsModelOf(p.arch, elf.R_TYPE64(info))
			entry, ok := raw.Slice(symbols, uint64(elf.R_SYM64(info))*elf.Sym64Size, elf.Sym64Size)
			if model == notTLS || !ok || elf.R_SYM64(info) != 0 && le.Uint16(entry[6:]) == 0 {
				continue // not about a variable of this library
			}
			return p.followTLS(tp, model, m.Bias+Addr(raw.WordAt(rela, 0)), raw.WordAt(entry, 8)+raw.WordAt(rela, 16))
		}
	}
	return 0, fmt.Errorf("%s does not say where its thread-local storage is", m.Path)
}

// A tlsModel says what an entry of the global offset table holds.
type tlsModel uint8

const (
	notTLS        tlsModel = iota
	tlsOffset              // a variable's offset from the thread pointer
	tlsModule              // the module's number
	tlsDescriptor          // a function, then that offset or a pointer to that number
)

func tlsModelOf(a Arch, relocation uint32) tlsModel {
	kinds := []uint32{uint32(elf.R_X86_64_TPOFF64), uint32(elf.R_X86_64_DTPMOD64), uint32(elf.R_X86_64_TLSDESC)}
	if a == ARM64 {
		kinds = []uint32{uint32(elf.R_AARCH64_TLS_TPREL64), uint32(elf.R_AARCH64_TLS_DTPMOD64), uint32(elf.R_AARCH64_TLSDESC)}
	}
	return tlsModel(slices.Index(kinds, relocation) + 1)
}

// followTLS finds a block from the entry for the variable at an offset in it.
func (p *Process) followTLS(tp Addr, model tlsModel, entry Addr, offset uint64) (Addr, error) {
	if model == tlsDescriptor {
		entry += 8
	}
	word, err := p.Word(entry)
	if _, isPointer := p.MappingAt(Addr(word)); err == nil && model == tlsDescriptor && isPointer {
		model = tlsModule
		word, err = p.Word(Addr(word))
	}
	switch {
	case err != nil:
		return 0, err
	case model == tlsModule:
		return p.dynamicTLSBlock(tp, word)
	}
	return tp + Addr(word-offset), nil
}

// dynamicTLSBlock reads glibc's dynamic thread vector, of two words a module.
// Its length comes before it.
func (p *Process) dynamicTLSBlock(tp Addr, moduleID uint64) (Addr, error) {
	if p.arch == AMD64 {
		tp += 8
	}
	vector, err := p.Word(tp)
	if err != nil {
		return 0, err
	}
	length, _ := p.Word(Addr(vector - 16))
	block, err := p.Word(Addr(vector + 16*moduleID))
	if err == nil && (moduleID > length || block == 0 || block == ^uint64(0)) {
		err = fmt.Errorf("the thread has not used the storage of module %d", moduleID)
	}
	return Addr(block), err
}
