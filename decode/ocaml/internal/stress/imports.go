package stress

import (
	"debug/elf"
	"encoding/binary"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/x86"
)

// listImports adds the entries of a module's procedure linkage tables to the
// callees, and its global offset table to the imports. It goes by the relocations,
// since the dynamic linker may fill in a slot only at the first call.
func (prog *program) listImports(proc *core.Process, module *core.Module) {
	file, err := module.ELF()
	if err != nil {
		return
	}
	symbols, _ := file.DynamicSymbols() // a static executable imports nothing
	for _, section := range []string{".rela.plt", ".rela.dyn"} {
		const relaSize = 24
		table, _, _ := module.Section(section)
		for rela := range slices.Chunk(table[:len(table)/relaSize*relaSize], relaSize) {
			info := binary.LittleEndian.Uint64(rela[8:])
			kind, n := elf.R_X86_64(elf.R_TYPE64(info)), int(elf.R_SYM64(info))
			if (kind == elf.R_X86_64_JMP_SLOT || kind == elf.R_X86_64_GLOB_DAT) && 0 < n && n <= len(symbols) {
				target, _ := proc.Lookup(symbols[n-1].Name)
				prog.imports[module.Bias+core.Addr(binary.LittleEndian.Uint64(rela))] = callee{symbols[n-1].Name, target.Addr}
			}
		}
	}
	for _, section := range []string{".plt", ".plt.sec", ".plt.got"} {
		const alignment = 8
		text, start, _ := module.Section(section)
		for at := 0; at < len(text); at += alignment {
			if to, ok := prog.imports[jumpSlot(start+core.Addr(at), text[at:])]; ok {
				prog.callees[start+core.Addr(at)] = to
			}
		}
	}
}

// jumpSlot returns the slot through which the code at pc jumps at once, or 0.
func jumpSlot(pc core.Addr, text []byte) core.Addr {
	inst, _ := x86.Decode(pc, text)
	if inst.Op == x86asm.NOP && inst.Args[0] == nil { // a landing pad
		inst, _ = x86.Decode(inst.Next(), text[inst.Len:])
	}
	slot, ok := inst.Args[0].(x86asm.Mem)
	if !ok || inst.Op != x86asm.JMP || slot.Base != x86asm.RIP {
		return 0
	}
	return new(x86.CPU).Address(&inst, slot)
}
