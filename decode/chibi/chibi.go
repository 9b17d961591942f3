// Package chibi reads chibi-scheme 0.12 in a core file or a live process, with or without symbols.
//
// Its collector marks and sweeps, and moves nothing. C code holds a value by
// linking the address of its variable into a chain, with sexp_gc_preserve.
package chibi

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/internal/lazy"
)

var errAbsent = errors.New("no chibi-scheme heap")

// interpreter is the function that runs bytecode.
const interpreter = "sexp_apply"

// Detector finds chibi-scheme. Finding its heaps takes a search of all writable memory.
func Detector() lang.Detector {
	return lang.Detector{Name: "chibi", Probe: lang.Exports(interpreter), Open: open, Absent: errAbsent}
}

// A vm is all the heaps of a process. Most have one.
type vm struct {
	proc    *core.Process
	version string
	library *core.Module // holds the runtime's own code
	heaps   []*schemeHeap
	chunks  []chunk // of all the heaps

	frames   func() []*lang.Frame
	codes    func() map[code]byte
	census   func() census
	ownCells func() map[core.Addr]bool
}

type runtime struct {
	*lang.Reader
	vm *vm
}

var (
	_ lang.Describer   = runtime{}
	_ lang.Interpreter = runtime{}
	_ lang.Verifier    = runtime{}
	_ lang.Settler     = runtime{}
)

func open(p *core.Process) (lang.Runtime, error) {
	vm := &vm{proc: p}
	if err := vm.identify(); err != nil {
		return nil, err
	}
	if err := vm.findHeaps(); err != nil {
		return nil, err
	}
	vm.frames = sync.OnceValue(func() []*lang.Frame { return lang.Frames(p) })
	vm.codes, vm.census = sync.OnceValue(vm.readCodes), sync.OnceValue(vm.takeCensus)
	vm.ownCells = sync.OnceValue(vm.findOwnCells)
	return runtime{lang.NewReader("chibi-scheme", p, vm), vm}, nil
}

// feature is the name under which cond-expand knows the release.
var feature = lazy.Regexp(`\x00chibi-(\d+\.\d+(?:\.\d+)?)\x00`)

func (vm *vm) identify() error {
	for _, m := range vm.proc.Modules() {
		data, _, _ := m.Section(".rodata")
		if match := feature().FindSubmatch(data); match != nil {
			vm.version, vm.library = string(match[1]), m
			if !strings.HasPrefix(vm.version+".", "0.12.") {
				return fmt.Errorf("this is chibi-scheme %s, which is not supported: camlscope reads 0.12", vm.version)
			}
			return nil
		}
	}
	return errAbsent
}

// findHeaps searches memory for the first chunk of each heap. Its header ends
// with the address of the next aligned word, and its first object is a context.
func (vm *vm) findHeaps() (err error) {
	endsChunkHeader := func(at core.Addr, w uint64) bool {
		if w != align(uint64(at)+8) {
			return false
		}
		root := lang.ReadWords(vm.proc, core.Addr(w+alignment), contextHeap+1)
		return root != nil && uint32(root[0]) == contextTag && root[contextHeap] == uint64(at-8*chunkData)
	}
	for _, at := range lang.ForwardPointers(vm.proc, 8, alignment, endsChunkHeader) {
		h, why := vm.readHeap(at-8*chunkData, core.Addr(align(uint64(at)+8)+alignment))
		if why != nil {
			err = why
			continue
		}
		if len(vm.heaps) > 0 {
			h.prefix = fmt.Sprintf("heap%d.", len(vm.heaps)+1)
		}
		vm.heaps, vm.chunks = append(vm.heaps, h), append(vm.chunks, h.chunks...)
	}
	switch {
	case len(vm.heaps) > 0:
		return nil
	case err != nil:
		return fmt.Errorf("this chibi-scheme is damaged, or was built with other options than the default: %w", err)
	}
	return errAbsent
}
