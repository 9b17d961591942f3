package lang

import (
	"fmt"
	"iter"
	"path"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/internal/cflow"
	"github.com/camlscope/camlscope/internal/lazy"
)

// A CWord is a word that C code keeps, in a frame or in a variable.
type CWord = cflow.Word

// Words returns every word that f holds, registers first. Many
// are left over from earlier work; [Checks.Kept] leaves those out.
func (f *Frame) Words(p *core.Process) (words []CWord) {
	for _, w := range f.Regs.All() {
		words = append(words, CWord{Value: w})
	}
	for i, w := range ReadWords(p, f.SP, int(max(f.CFA, f.SP)-f.SP)/8) {
		words = append(words, CWord{Value: w, Slot: f.SP.Add(8 * int64(i))})
	}
	return words
}

var systemLibrary = lazy.Regexp(`^(ld-|linux-vdso|lib(c|m|dl|pthread|gcc_s|stdc\+\+|readline|tinfo)[.-])`)

// IsSystem reports whether addr lies in the C library or its like, which keep no managed value.
func IsSystem(p *core.Process, addr core.Addr) bool {
	m := p.ModuleAt(addr)
	return m == nil || m != p.Executable() && systemLibrary().MatchString(path.Base(m.Path))
}

// VariableSections yields the bounds, in whole words, of a module's C globals.
func VariableSections(m *core.Module) iter.Seq2[core.Addr, core.Addr] {
	return func(yield func(start, end core.Addr) bool) {
		file, err := m.ELF()
		if err != nil {
			return
		}
		for _, s := range file.Sections {
			start := m.Bias + core.Addr(s.Addr+7)&^7
			if (s.Name == ".data" || s.Name == ".bss") && !yield(start, start+core.Addr(s.Size)&^7) {
				return
			}
		}
	}
}

// CName names the C function or variable at addr by its symbol, or else by its file and offset.
func CName(p *core.Process, addr core.Addr) string {
	if s, ok := p.SymbolAt(addr); ok && (addr == s.Addr || uint64(addr-s.Addr) < s.Size) {
		return core.Demangle(s.Name)
	}
	if m := p.ModuleAt(addr); m != nil {
		return fmt.Sprintf("%s+%v", path.Base(m.Path), addr-m.Bias)
	}
	return addr.String()
}

// CFunction is [CName] for code, with its line where that is known.
func CFunction(p *core.Process, pc core.Addr) string {
	name := CName(p, pc)
	if file, line, ok := unwind.New(p).Line(pc); ok {
		return fmt.Sprintf("%s (%s:%d)", name, path.Base(file), line)
	}
	return name
}
