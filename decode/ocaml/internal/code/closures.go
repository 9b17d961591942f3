package code

import (
	"cmp"
	"encoding/binary"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/internal/x86"
)

// Definition returns the place of the function that starts at entry, if its closures are
// allocated. From 4.11 the frame tables give such an allocation the place of the function
// itself, which nothing else in a stripped program has. For a "let rec" that is the place
// of its first function, and for a partial application that of the application.
func (r *Index) Definition(entry core.Addr) (typedtree.Position, bool) {
	c, _ := r.closureSite(entry)
	return c.Own()
}

// ClosureSite returns the allocation of a function's closures, if there is one. It has no
// position if flambda made the function up, and never those of inlined calls.
func (r *Index) ClosureSite(entry core.Addr) (Site, bool) {
	c, ok := r.closureSite(entry)
	return c.Site, ok
}

// Allocator returns the entry of the function that allocates the closures of another.
func (r *Index) Allocator(entry core.Addr) (core.Addr, bool) {
	c, ok := r.closureSite(entry)
	return c.allocator, ok
}

// FunctionSymbol takes the symbol of a function apart. One that was recovered without
// a name gets that of its closures' allocation, if that is sure.
func (r *Index) FunctionSymbol(s core.Symbol) repr.Symbol {
	symbol := repr.ParseSymbol(s.Name)
	if strings.HasPrefix(symbol.Name, "anon_fn[") { // flambda's
		symbol.Name = "fun"
	}
	if symbol.Name == repr.Unnamed {
		site, isAllocated := r.closureSite(s.Addr)
		if isAllocated && len(site.Positions) == 0 && r.Flambda() {
			site.name = r.appliedName(s)
		}
		symbol.Name = cmp.Or(site.name, symbol.Name)
	}
	return symbol
}

// A closureSite is where the closures of a function are allocated.
type closureSite struct {
	Site
	allocator core.Addr
	name      string // as in a symbol; "" for all but the first of a "let rec"
}

func (r *Index) closureSite(entry core.Addr) (closureSite, bool) {
	sites := r.codeAt(entry).closureSites.Value(func() map[core.Addr]closureSite {
		found := map[core.Addr]closureSite{}
		table, _ := r.FrametableAt(entry) // what is left of a damaged one will do
		for i := 0; i < len(table) && r.AtLeast(4, 11); i++ {
			if len(r.allocatedWords(&table[i])) > 0 {
				r.findDefinitions(found, &table[i])
			}
		}
		return found
	})
	site, ok := sites[entry]
	return site, ok
}

// A fill is what one instruction does while blocks are filled in.
type fill struct {
	size    int
	header  bool      // it stores the header of the next block
	address core.Addr // that it loads, or 0
	last    bool      // it leaves, or allocates again
}

// findDefinitions reads the code after an allocation, for the functions that it stores.
func (r *Index) findDefinitions(found map[core.Addr]closureSite, d *Descriptor) {
	const leastClosure, mostBytesForAField = 4, 64
	var sites []Site
	var words, largest int64
	for _, n := range r.allocatedWords(d) {
		words, largest = words+n, max(largest, n)
	}
	pc := r.resumption(d)
	function, ok := r.Process().SymbolAt(pc)
	if largest < leastClosure || !ok {
		return
	}
	text, _ := r.Process().Bytes(pc, int(min(words*mostBytesForAField, int64(function.Addr+core.Addr(function.Size)-pc))))
	decode := r.fillDecoder()
	for started, named := 0, 0; len(text) > 0; {
		f := decode(pc, text)
		if f.last {
			return
		}
		if f.header {
			started++
		}
		if s, ok := r.Process().SymbolAt(f.address); ok && s.Addr == f.address && r.codeAt(s.Addr) == r.codeAt(pc) && s.Kind == core.Func {
			if sites == nil {
				sites = r.Sites(d)
			}
			if i := len(sites) - started; i >= 0 && i < len(sites) {
				site := closureSite{Site: sites[i], allocator: function.Addr}
				if len(site.Positions) > 0 && named != started {
					site.name, named = r.closureName(site.Definitions[0], function), started
				}
				found[s.Addr] = site
			}
		}
		pc, text = pc.Add(int64(f.size)), text[f.size:]
	}
}

// closureName returns the name of a closure that is allocated under a definition's name. A
// lazy value or a partial application is anonymous, and has the name of the function around it.
func (r *Index) closureName(definition string, allocator core.Symbol) string {
	name := repr.DefinedName(definition)
	around, allocatesOnly := r.ShortestCaller(allocator.Addr, allocator.Addr+core.Addr(allocator.Size))
	if name != "" && definition == around && !allocatesOnly {
		return "fun"
	}
	return name
}

func (r *Index) fillDecoder() func(pc core.Addr, text []byte) fill {
	if r.Process().Arch() != core.ARM64 {
		return r.fillAMD64
	}
	var pages [32]core.Addr
	return func(pc core.Addr, text []byte) fill { return r.fillARM64(&pages, pc, text) }
}

func (r *Index) fillAMD64(pc core.Addr, text []byte) fill {
	inst, ok := x86.Decode(pc, text)
	if !ok || inst.Op == x86asm.CALL || inst.Op == x86asm.RET || inst.Op == x86asm.JMP || inst.Op == x86asm.SUB && inst.Args[0] == x86asm.R15 {
		return fill{last: true}
	}
	f := fill{size: inst.Len}
	if to, ok := inst.Args[0].(x86asm.Mem); ok {
		f.header = inst.Op == x86asm.MOV && int32(to.Disp) == -repr.WordSize && to.Index == 0
	}
	switch from := inst.Args[1].(type) {
	case x86asm.Imm: // in an executable at a fixed address
		f.address = core.Addr(from)
	case x86asm.Mem:
		if from.Base == x86asm.RIP {
			f.address = inst.Next().Add(int64(int32(from.Disp)))
		}
		if from.Base == x86asm.RIP && inst.Op == x86asm.MOV { // from the global offset table
			f.address = r.Peek().Addr(f.address)
		}
	}
	return f
}

func (r *Index) fillARM64(pages *[32]core.Addr, pc core.Addr, text []byte) fill {
	const size, allocationPointer = 4, 27
	if len(text) < size {
		return fill{last: true}
	}
	inst, f := binary.LittleEndian.Uint32(text), fill{size: size}
	to, from, offset := inst&31, inst>>5&31, core.Addr(inst>>10&0xfff)
	switch {
	case inst&0x7c000000 == 0x14000000, inst&0xfe000000 == 0xd6000000: // b, bl; br, blr, ret
		f.last = true
	case inst&0xff800000 == 0xd1000000: // sub
		f.last = to == allocationPointer
	case inst&0xfffffc00 == 0xf81f8000: // stur, at -8
		f.header = true
	case inst&0x9f000000 == 0x90000000: // adrp
		pages[to] = (pc &^ 0xfff).Add(int64(int32(inst<<8)>>13<<2|int32(inst>>29&3)) << 12)
	case inst&0xffc00000 == 0x91000000 && pages[from] != 0: // add
		f.address, pages[from] = pages[from]+offset, 0
	case inst&0xffc00000 == 0xf9400000 && pages[from] != 0: // ldr, from the global offset table
		f.address, pages[from] = r.Peek().Addr(pages[from]+offset*repr.WordSize), 0
	}
	return f
}
