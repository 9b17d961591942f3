package cstruct

import (
	"cmp"
	"errors"
	"fmt"
	"iter"

	"github.com/camlscope/camlscope/core"
)

// ABIOf returns the C ABI of a process.
func ABIOf(p *core.Process) ABI {
	if p.Arch() == core.ARM64 {
		return ARM64
	}
	return AMD64
}

// Find looks a type up in each header in turn, and then in the DWARF of the
// executable and of each library of a process. Nothing is kept between calls.
func Find(p *core.Process, name string, headers ...*File) (*Type, error) {
	var missing error
	for f, err := range sources(p, headers) {
		if err != nil {
			return nil, err
		}
		t, err := f.Lookup(name)
		if err == nil && t.Kind == Pointer {
			_, err = t.target()
			if err != nil && !errors.Is(err, ErrNoType) {
				return t, nil // void *, for one
			}
		}
		if !errors.Is(err, ErrNoType) {
			return t, err
		}
		missing = cmp.Or(missing, err)
	}
	return nil, fmt.Errorf("%w; give the header that declares it with --header, or compile the C code with -g", missing)
}

// sources yields the headers, each module's DWARF, and last a file with only the built-in types.
func sources(p *core.Process, headers []*File) iter.Seq2[*File, error] {
	return func(yield func(*File, error) bool) {
		for _, f := range headers {
			if !yield(f, nil) {
				return
			}
		}
		for _, m := range p.Modules() {
			if d, err := m.DWARF(); err == nil && !yield(FromDWARF(d, ABIOf(p))) {
				return
			}
		}
		yield(Parse("", nil, Options{ABI: ABIOf(p)}))
	}
}
