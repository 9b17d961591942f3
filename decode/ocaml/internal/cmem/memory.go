// Package cmem reads the C structures and variables of an OCaml runtime. It needs
// no debug information: the runtime's exported symbols survive strip, and its C
// statics are found through the code of the functions that use them.
package cmem

import (
	"fmt"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A Build says which runtime a program is linked with. All stops share it.
type Build struct {
	Release     *release.Release
	Exact       string // the version, as [Memory.Version] gives it
	Interpreter bool
	Unsupported error

	variables sync.Map // the results of VariablesOf, by function name
}

// A Memory is the runtime's memory at one stop.
type Memory struct {
	Release *release.Release

	build  *Build
	proc   *core.Process
	reader repr.Reader
}

// At returns the memory of p, which runs this build.
func (b *Build) At(p *core.Process) *Memory {
	reader := repr.Reader{Memory: p, Major: b.Release.Major, Minor: b.Release.Minor, Bytecode: b.Interpreter}
	r := &Memory{Release: b.Release, build: b, proc: p, reader: reader}
	r.reader.MutexExcess = r.MutexSize() - release.MutexSize
	return r
}

// Process returns the process that the runtime runs in.
func (r *Memory) Process() *core.Process { return r.proc }

// Reader returns a reader of this runtime's values.
func (r *Memory) Reader() *repr.Reader { return &r.reader }

// Version returns the release, such as "5.3.0". A native program that does
// not link Sys holds no version string, and then it is only "5.3".
func (r *Memory) Version() string { return r.build.Exact }

// AtLeast reports whether the release is major.minor or later.
func (r *Memory) AtLeast(major, minor int) bool {
	return r.reader.AtLeast(major, minor)
}

// Bytecode reports whether the runtime is the bytecode interpreter.
func (r *Memory) Bytecode() bool { return r.build.Interpreter }

// Supported returns an error that names the release if its layouts are
// unknown. Plain values can be read even then.
func (r *Memory) Supported() error { return r.build.Unsupported }

// Multicore reports whether this is the runtime of OCaml 5.
func (r *Memory) Multicore() bool { return r.Release.Major >= 5 }

// Lookup finds a symbol of the runtime or of OCaml code. It passes over the C library
// and its kin, whose symbols would take longer to load than a short command does.
func Lookup(p *core.Process, name string) (core.Symbol, bool) {
	for _, m := range p.Modules() {
		if m.IsPlatform() {
			continue
		}
		if s, ok := m.Lookup(name); ok {
			return s, true
		}
	}
	return core.Symbol{}, false
}

// Lookup is [Lookup] in the runtime's process.
func (r *Memory) Lookup(name string) (core.Symbol, bool) { return Lookup(r.proc, name) }

// Exports reports whether Lookup finds a symbol.
func (r *Memory) Exports(name string) bool {
	_, ok := r.Lookup(name)
	return ok
}

// Symbol returns the address of one of the runtime's symbols.
func (r *Memory) Symbol(name string) (core.Addr, error) {
	s, ok := r.Lookup(name)
	if !ok {
		return 0, fmt.Errorf("%s was not found in the OCaml runtime", name)
	}
	return s.Addr, nil
}

// Global returns the word stored at one of the runtime's symbols.
func (r *Memory) Global(name string) (core.Addr, error) {
	m := r.Peek()
	a := m.Global(name)
	return a, m.Err
}

// MutexSize returns the size of the target's pthread_mutex_t.
func (r *Memory) MutexSize() int64 {
	if r.proc.Arch() == core.ARM64 {
		if _, glibc := r.proc.Lookup("gnu_get_libc_version"); glibc {
			return 48
		}
	}
	return release.MutexSize
}

// Register returns the value of whichever of two registers the architecture has.
func (r *Memory) Register(f *unwind.Frame, amd64, arm64 string) (core.Addr, bool) {
	name := amd64
	if r.proc.Arch() == core.ARM64 {
		name = arm64
	}
	n, _ := r.proc.Arch().Register(name)
	v, ok := f.Regs.Get(n)
	return core.Addr(v), ok
}

// RegisterName returns the name of a general register, given its DWARF number.
func (r *Memory) RegisterName(n int) string {
	switch {
	case r.proc.Arch() == core.ARM64:
		return fmt.Sprintf("x%d", n)
	case n < 8:
		return [...]string{"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"}[n]
	}
	return fmt.Sprintf("r%d", n)
}

// Once keeps the result of the first call of get.
type Once[T any] struct {
	sync.Once
	value T
	err   error
}

// Get returns the result, which it computes on the first call.
func (o *Once[T]) Get(compute func() (T, error)) (T, error) {
	o.Do(func() { o.value, o.err = compute() })
	return o.value, o.err
}

// Value is Get for what cannot fail.
func (o *Once[T]) Value(compute func() T) T {
	o.Do(func() { o.value = compute() })
	return o.value
}
