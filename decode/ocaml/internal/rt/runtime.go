// Package rt reads the state of an OCaml runtime out of a stopped process:
// its units, domains, threads, stacks, heap regions and roots. All that
// differs between releases is here, most of it in one table (release.go).
//
// Nothing needs debug information. The runtime's exported symbols survive
// strip, and the few C statics that matter are found through the code of
// exported functions that use them (statics.go).
//
// Everything is read on first use and kept. A Runtime is safe for concurrent
// use.
package rt

import (
	"fmt"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

const wordSize = repr.WordSize

// A Runtime is the OCaml runtime of one stopped process.
type Runtime struct {
	proc        *core.Process
	reader      *repr.Reader
	rel         *release
	version     string
	bytecode    bool
	unsupported error

	units       once[[]Unit]
	program     once[*program]
	domains     once[[]*Domain]
	threadTable once[core.Addr]
	statics     once[[]Region]
	young       once[[]Region]
	heap        once[*heapMap]
	someLarge   once[[]core.Addr]
	ephemerons  once[Ephemerons]
	liveness    once[liveness]
	locator     locator
	stacks      stackCache
}

// Process returns the process that the runtime runs in.
func (r *Runtime) Process() *core.Process { return r.proc }

// Reader returns a reader of this runtime's values.
func (r *Runtime) Reader() *repr.Reader { return r.reader }

// Version returns the release, such as "5.3.0". A native program that does
// not link Sys holds no version string, and then it is only "5.3".
func (r *Runtime) Version() string { return r.version }

// AtLeast reports whether the release is major.minor or later.
func (r *Runtime) AtLeast(major, minor int) bool {
	return r.reader.AtLeast(major, minor)
}

// Bytecode reports whether the runtime is the bytecode interpreter.
func (r *Runtime) Bytecode() bool { return r.bytecode }

// Supported returns an error that names the release if its layouts are
// unknown. Plain values can be read even then.
func (r *Runtime) Supported() error { return r.unsupported }

// multicore reports whether this is the runtime of OCaml 5.
func (r *Runtime) multicore() bool { return r.rel.major >= 5 }

// symbol returns the address of one of the runtime's symbols.
func (r *Runtime) symbol(name string) (core.Addr, error) {
	s, ok := r.proc.Lookup(name)
	if !ok {
		return 0, fmt.Errorf("the OCaml runtime does not export %s", name)
	}
	return s.Addr, nil
}

// global returns the word stored at one of the runtime's symbols.
func (r *Runtime) global(name string) (core.Addr, error) {
	m := r.peek()
	a := m.global(name)
	return a, m.err
}

// once keeps the result of the first call of get.
type once[T any] struct {
	sync.Once
	value T
	err   error
}

func (o *once[T]) get(compute func() (T, error)) (T, error) {
	o.Do(func() { o.value, o.err = compute() })
	return o.value, o.err
}
