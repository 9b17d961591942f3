package core

import (
	"debug/elf"
	"iter"

	"github.com/ianlancetaylor/demangle"

	"github.com/camlscope/camlscope/core/internal/elfimage"
)

// SymbolKind says what a symbol names.
type SymbolKind uint8

// The kinds of symbol. A label without a type is a Func if it lies in code.
const (
	Func SymbolKind = iota + 1
	Data
	TLS
)

// A Symbol is a name that a module defines.
type Symbol struct {
	Name string
	// Addr is an address in the process or, for TLS, an offset in the
	// module's thread-local block; see [Process.ThreadLocal].
	Addr Addr
	// Size is zero when the symbol table does not give it.
	Size   uint64
	Kind   SymbolKind
	Module *Module
}

// Lookup finds a symbol by name, in the executable first.
func (p *Process) Lookup(name string) (Symbol, bool) {
	for _, m := range p.modules {
		if s, ok := m.Lookup(name); ok {
			return s, true
		}
	}
	return Symbol{}, false
}

// SymbolAt returns the last symbol at or before a, if a lies within it. A
// symbol of unknown size reaches to the end of its section.
func (p *Process) SymbolAt(a Addr) (Symbol, bool) {
	m := p.ModuleAt(a)
	if m == nil {
		return Symbol{}, false
	}
	s, ok := m.symbols().At(uint64(a - m.Bias))
	if !ok {
		return Symbol{}, false
	}
	return m.loaded(s), true
}

// Symbols yields the symbols of every module.
func (p *Process) Symbols() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for _, m := range p.modules {
			for s := range m.Symbols() {
				if !yield(s) {
					return
				}
			}
		}
	}
}

// Lookup finds a symbol of m by name. A global one wins over a local one.
func (m *Module) Lookup(name string) (Symbol, bool) {
	s, ok := m.symbols().Lookup(name)
	if !ok {
		return Symbol{}, false
	}
	return m.loaded(s), true
}

// loaded returns a symbol of m's file as it is in the process.
func (m *Module) loaded(s elfimage.Symbol) Symbol {
	loaded := Symbol{Name: s.Name, Addr: m.Bias + Addr(s.Value), Size: s.Size, Kind: Data, Module: m}
	switch s.Type {
	case elf.STT_TLS:
		loaded.Kind, loaded.Addr = TLS, Addr(s.Value)
	case elf.STT_FUNC:
		loaded.Kind = Func
	}
	return loaded
}

// Symbols yields the symbols that m defines, in the order of its table.
func (m *Module) Symbols() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for s := range m.symbols().All() {
			if !yield(m.loaded(s)) {
				return
			}
		}
	}
}

// AddSymbols gives m names that its file lacks, such as those recovered from a
// stripped program. Their Module is ignored. Each call copies the table, and must
// not overlap another. Snapshots do not record these symbols.
func (m *Module) AddSymbols(symbols ...Symbol) {
	added := make([]elfimage.Symbol, len(symbols))
	for i, s := range symbols {
		added[i] = elfimage.Symbol{Name: s.Name, Value: uint64(s.Addr - m.Bias), Size: s.Size, Type: elf.STT_OBJECT}
		switch s.Kind {
		case TLS:
			added[i].Type, added[i].Value = elf.STT_TLS, uint64(s.Addr)
		case Func:
			added[i].Type = elf.STT_FUNC
		}
	}
	m.extended.Store(m.symbols().With(added))
}

// Demangle returns the source name, without parameters, of a C++ or Rust
// symbol. Other names come back unchanged.
func Demangle(name string) string {
	const maxLengthLog2 = 12 // a short mangled name can stand for a vast one
	return demangle.Filter(name, demangle.NoParams, demangle.MaxLength(maxLengthLog2))
}
