package core_test

import (
	"debug/elf"
	"fmt"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
)

// BenchmarkFirstLookup opens a core of a program with 200,000 symbols and finds
// one, beside debug/elf reading the same table.
func BenchmarkFirstLookup(b *testing.B) {
	var source strings.Builder
	source.WriteString(".section .note.GNU-stack,\"\"\n.data\n")
	for i := range 200_000 {
		fmt.Fprintf(&source, ".globl camlSome_library__Module_%[1]d\ncamlSome_library__Module_%[1]d: .quad 0\n", i)
	}
	s := build(b, "-x", "assembler", save(b, b.TempDir(), []byte(source.String())), "-x", "none")
	kernel := s.start(b).KernelCore(b)
	b.Run("core", func(b *testing.B) {
		for b.Loop() {
			p := must(core.Open(b.Context(), kernel, core.Options{}))(b)
			p.SymbolAt(lookup(b, p, "changed").Addr)
			check(b, p.Close())
		}
	})
	b.Run("debug-elf", func(b *testing.B) {
		for b.Loop() {
			f := must(elf.Open(s.exe))(b)
			must(f.Symbols())(b)
			check(b, f.Close())
		}
	})
}

func BenchmarkWord(b *testing.B) {
	facts := build(b).start(b)
	p, sparse := open(b, facts.KernelCore(b), core.Options{}), addr(b, facts, "sparse")
	for i := core.Addr(0); b.Loop(); i += 8 {
		if _, err := p.Word(sparse + i%(16<<20)); err != nil {
			b.Fatal(err)
		}
	}
}
