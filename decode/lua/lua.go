// Package lua reads Lua 5.4 in a core file or a live process, whether it runs as
// lua5.4 or is embedded, with or without symbols.
//
// C code never holds a Lua value itself. It holds an index into the stack of
// its call, or a key of the registry, and the collector moves nothing.
package lua

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
)

var errAbsent = errors.New("no Lua state")

// Detector finds Lua. Finding its states takes a search of all writable memory.
func Detector() lang.Detector {
	return lang.Detector{Name: "lua", Probe: lang.Exports("lua_newstate", "luaL_newstate"), Open: open, Absent: errAbsent}
}

// A vm is all the Lua states of a process.
type vm struct {
	proc    *core.Process
	version string       // such as "5.4.4", or "5.4" if the release is not known
	library *core.Module // holds Lua's own code
	states  []*state
	release

	frames     func() []*lang.Frame
	holders    func() map[core.Addr]*lang.Frame
	loaded     func() map[uint64]string
	coroutines func() (addrs []core.Addr, missing []string)
}

type runtime struct {
	*lang.Reader
	vm *vm
}

var (
	_ lang.Describer   = runtime{}
	_ lang.Interpreter = runtime{}
	_ lang.Sampled     = runtime{}
	_ lang.Verifier    = runtime{}
)

func open(p *core.Process) (lang.Runtime, error) {
	vm := &vm{proc: p}
	if err := vm.identify(); err != nil {
		return nil, err
	}
	vm.findStates()
	if len(vm.states) == 0 {
		return nil, errAbsent
	}
	vm.frames = sync.OnceValue(func() []*lang.Frame { return lang.Frames(p) })
	vm.holders = sync.OnceValue(func() map[core.Addr]*lang.Frame { return vm.findHolders(vm.frames()) })
	vm.loaded, vm.coroutines = sync.OnceValue(vm.nameLoaded), sync.OnceValues(vm.listCoroutines)
	return runtime{lang.NewReader("Lua", p, vm), vm}, nil
}

// findStates searches memory for main threads. Each lies just before its global
// state, and the two point to each other.
func (vm *vm) findStates() {
	distance := vm.threadSize - 8*threadGlobal
	isMain := func(_ core.Addr, global uint64) bool {
		g := vm.read(global, int(vm.globalSize/8))
		_, isThread := vm.as(threadTag, global-vm.threadSize)
		// A state that has been closed has no strings left.
		return g != nil && isThread && g[vm.globalMainThread] == global-vm.threadSize && int32(g[globalStringCount]) > 0
	}
	for i, at := range lang.ForwardPointers(vm.proc, distance, distance, isMain) {
		s := &state{main: at - 8*threadGlobal, global: slices.Clone(vm.read(uint64(at)+distance, int(vm.globalSize/8)))}
		if i > 0 {
			s.prefix = fmt.Sprintf("state%d.", i+1)
		}
		vm.states = append(vm.states, s)
	}
}
