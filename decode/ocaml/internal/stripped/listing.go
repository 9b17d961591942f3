package stripped

import (
	"debug/elf"
	"slices"
	"sort"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/internal/x86"
)

// A listing is the functions of a module, whose bounds the call-frame information
// gives. Each is decoded on first use.
type listing struct {
	proc     *core.Process
	sections []*elf.Section
	bias     core.Addr
	all      functions // in address order
}

// A function is machine code, and what it refers to in the order of first mention.
type function struct {
	extent
	listing *listing
	decoded bool

	variables addrs    // in .data and .bss
	pointers  addrs    // to code
	hooks     addrs    // the variables that it calls through
	texts     []string // constant strings
	calls     []call   // and jumps out of the function
}

// A call has the address that each argument register was loaded with or from, or 0.
type call struct {
	target core.Addr
	args   [3]core.Addr
}

func newListing(r *code.Index, t *tables) *listing {
	l := &listing{proc: r.Process(), bias: t.module.Bias}
	if file, err := t.module.ELF(); err == nil {
		l.sections = file.Sections
	}
	for start, end := range r.Unwinder().Extents(t.module) {
		l.all = append(l.all, &function{extent: extent{start, end}, listing: l})
	}
	return l
}

// within returns the functions that start in e.
func (l *listing) within(e extent) functions {
	from := func(a core.Addr) int { return sort.Search(len(l.all), func(i int) bool { return l.all[i].start >= a }) }
	return slices.Clip(l.all[from(e.start):from(max(e.start, e.end))])
}

// holding returns the function that holds each address, if one does.
func (l *listing) holding(pcs ...core.Addr) (found functions) {
	for _, pc := range pcs {
		if before := l.within(extent{0, pc + 1}); len(before) > 0 && before[len(before)-1].contains(pc) {
			found = add(found, before[len(before)-1])
		}
	}
	return found
}

func (l *listing) sectionAt(a core.Addr) string {
	for _, s := range l.sections {
		if s.Flags&elf.SHF_ALLOC != 0 && s.Flags&elf.SHF_TLS == 0 && uint64(a-l.bias)-s.Addr < s.Size {
			return s.Name
		}
	}
	return ""
}

// instructions yields each instruction, and an empty one for each byte that starts none.
func (f *function) instructions(yield func(x86.Inst) bool) {
	text, _ := f.listing.proc.Bytes(f.start, int(f.end-f.start))
	for at := 0; at < len(text); {
		inst, ok := x86.Decode(f.start.Add(int64(at)), text[at:])
		if !ok {
			inst.Inst = x86asm.Inst{Len: 1} // decoding falls into step again within a few bytes
		}
		if !yield(inst) {
			return
		}
		at += inst.Len
	}
}

// registers holds, for each general register, the address that it was loaded with or from.
type registers [x86.Registers]core.Addr

func (r *registers) slot(arg x86asm.Arg) *core.Addr {
	reg, _ := arg.(x86asm.Reg)
	if n, size := x86.General(reg); size >= 4 {
		return &r[n]
	}
	return new(core.Addr)
}

// decode reads the function from top to bottom. It follows no branches: compilers
// load an argument just before its call.
func (f *function) decode() *function {
	if f.decoded {
		return f
	}
	f.decoded = true
	var regs registers
	for inst := range f.instructions {
		var source core.Addr // of the last operand
		for _, arg := range inst.Args {
			if arg != nil {
				source = f.operand(arg, inst.Next(), &regs)
			}
		}
		target := inst.Target()
		args := [3]core.Addr{regs[x86.RDI], regs[x86.RSI], regs[x86.RDX]}
		switch {
		case target != 0 && (inst.Op == x86asm.CALL || !f.contains(target)):
			f.calls = append(f.calls, call{target, args})
		case target == 0 && (inst.Op == x86asm.CALL || inst.Op == x86asm.JMP) && slices.Contains(f.variables, source):
			f.hooks = add(f.hooks, source)
		case inst.Op == x86asm.CALL: // through the global offset table, or a pointer
			f.calls = append(f.calls, call{source, args})
		case inst.Op == x86asm.MOV || inst.Op == x86asm.LEA:
			*regs.slot(inst.Args[0]) = source
		case inst.Op != x86asm.TEST && inst.Op != x86asm.CMP && inst.Op != x86asm.PUSH:
			*regs.slot(inst.Args[0]) = 0
		}
		if inst.Op == x86asm.CALL {
			for _, n := range []int{x86.RAX, x86.RCX, x86.RDX, x86.RSI, x86.RDI} {
				regs[n] = 0
			}
		}
	}
	return f
}

// operand records what an operand mentions, and returns the address that it stands for, or 0.
func (f *function) operand(arg x86asm.Arg, next core.Addr, regs *registers) core.Addr {
	switch arg := arg.(type) {
	case x86asm.Imm:
		return f.mention(core.Addr(arg))
	case x86asm.Mem:
		if arg.Base == x86asm.RIP {
			return f.mention(next.Add(int64(int32(arg.Disp))))
		}
		if arg.Disp == 0 {
			return *regs.slot(arg.Base)
		}
		return f.mention(core.Addr(arg.Disp))
	}
	return *regs.slot(arg)
}

func (f *function) mention(a core.Addr) core.Addr {
	const longestText = 512
	l := f.listing
	section := l.sectionAt(a)
	if section == ".got" {
		entry, _ := l.proc.Word(a) // if it is missing, it lies in no section
		a = core.Addr(entry)
		section = l.sectionAt(a)
	}
	switch section {
	case ".data", ".bss":
		f.variables = add(f.variables, a)
	case ".text":
		f.pointers = add(f.pointers, a)
	case ".rodata":
		if text, err := l.proc.CString(a, longestText); err == nil {
			f.texts = append(f.texts, text)
		}
	default:
		return 0
	}
	return a
}
