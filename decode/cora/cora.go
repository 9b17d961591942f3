// Package cora reads the cora Lisp, as of its commit 8afa383, in a core file or a
// live process, with or without symbols.
//
// Its values are NaN-boxed, and its functions are C functions that return to a
// trampoline. Roots are marked only there, so C code needs no protection unless
// it runs the trampoline itself: then it must keep its values in a frame.
package cora

import (
	"errors"
	"fmt"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
)

var errAbsent = errors.New("no cora VM")

// trampoline is the function that calls each piece of compiled code in turn.
const trampoline = "coraRun"

// Detector finds cora. Finding its VMs takes a search of all writable memory.
func Detector() lang.Detector {
	return lang.Detector{Name: "cora", Probe: lang.Exports(trampoline), Open: open, Absent: errAbsent}
}

// A process is all the VMs that a process holds. Each has its own heap.
type process struct {
	proc   *core.Process
	vms    []*vm
	arenas []*arena // of all the VMs

	native    func() []*lang.Frame
	codeNames func() map[core.Addr]string
}

type runtime struct {
	*lang.Reader
	p *process
}

var (
	_ lang.Describer   = runtime{}
	_ lang.Interpreter = runtime{}
	_ lang.Verifier    = runtime{}
)

func open(proc *core.Process) (lang.Runtime, error) {
	p := &process{proc: proc}
	// A VM holds the two ends of a segment of its stack, side by side.
	for start, data := range lang.Writable(proc) {
		words := lang.Words(data)
		for i := 1; i < len(words); i++ {
			if words[i]-words[i-1] != segmentSize {
				continue
			}
			if vm, ok := readVM(proc, start.Add(8*int64(i-vmSegmentEnd))); ok {
				p.vms, p.arenas = append(p.vms, vm), append(p.arenas, vm.arenas...)
			}
		}
	}
	if p.vms == nil && lang.Exports(trampoline)(proc) && proc.Partial() == nil {
		return nil, errors.New("this cora has not started, or is not supported: camlscope reads the one of commit 8afa383")
	}
	if p.vms == nil {
		return nil, errAbsent
	}
	for i, vm := range p.vms[1:] {
		vm.prefix = fmt.Sprintf("vm%d.", i+2)
	}
	p.native = sync.OnceValue(func() []*lang.Frame { return lang.Frames(proc) })
	p.codeNames = sync.OnceValue(p.nameCode)
	return runtime{lang.NewReader("cora", proc, p), p}, nil
}
