// Package lua reads Lua 5.4 in a core file or a live process, whether it runs as
// lua5.4 or is embedded, with or without symbols.
//
// C code never holds a Lua value itself. It holds an index into the stack of
// its call, or a key of the registry, and the collector moves nothing.
package lua

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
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
	version string       // such as "5.4.4"
	library *core.Module // holds Lua's own code
	states  []*state

	unwinder   *unwind.Unwinder
	threads    func() []lang.Thread
	holders    func() map[core.Addr]nativeFrame
	loaded     func() map[uint64]string
	coroutines func() coroutineList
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
	vm := &vm{proc: p, unwinder: unwind.New(p)}
	if err := vm.identify(); err != nil {
		return nil, err
	}
	vm.findStates()
	if len(vm.states) == 0 {
		return nil, errAbsent
	}
	vm.threads = sync.OnceValue(func() []lang.Thread { return lang.Threads(p, vm.unwinder) })
	vm.holders = sync.OnceValue(func() map[core.Addr]nativeFrame { return vm.findHolders(vm.threads()) })
	vm.loaded, vm.coroutines = sync.OnceValue(vm.nameLoaded), sync.OnceValue(vm.listCoroutines)
	return runtime{lang.NewReader("Lua", p, vm), vm}, nil
}

var (
	ident = regexp.MustCompile(`^(?:LuaVersion: Lua |Lua: Lua )(\d+\.\d+\.\d+)`)
	// Up to 5.4.2, a state had other fields.
	known = regexp.MustCompile(`^5\.4\.([3-9]|\d\d)$`)
)

// identify finds the release in the string lua_ident, and refuses any but those known.
func (vm *vm) identify() error {
	const supported = "camlscope reads Lua 5.4.3 and later releases of 5.4"
	for _, m := range vm.proc.Modules() {
		data, _, _ := m.Section(".rodata")
		if _, ok := m.Lookup("luaJIT_setmode"); ok || bytes.Contains(data, []byte("\x00LuaJIT 2.")) {
			return errors.New("LuaJIT is not supported: " + supported)
		}
		for text := range bytes.SplitSeq(data, []byte("$")) {
			match := ident.FindSubmatch(text)
			if match == nil {
				continue
			}
			vm.version, vm.library = string(match[1]), m
			if !known.MatchString(vm.version) {
				return fmt.Errorf("this is Lua %s, which is not supported: %s", vm.version, supported)
			}
			return nil
		}
	}
	return errAbsent
}

// findStates searches memory for main threads. Each lies just before its global
// state, and the two point to each other.
func (vm *vm) findStates() {
	for start, data := range lang.Writable(vm.proc) {
		next := uint64(start) + threadSize - 8*threadGlobal // what word 0 would hold
		for _, w := range lang.Words(data) {
			if w == next {
				vm.addState(core.Addr(w - threadSize))
			}
			next += 8
		}
	}
	slices.SortFunc(vm.states, func(a, b *state) int { return int(a.main/8) - int(b.main/8) })
	for i, s := range vm.states[min(1, len(vm.states)):] {
		s.prefix = fmt.Sprintf("state%d.", i+2)
	}
}

func (vm *vm) addState(main core.Addr) {
	g := lang.ReadWords(vm.proc, main+threadSize, globalSize/8)
	o, err := vm.object(main)
	// A state that has been closed has no strings left.
	if g != nil && err == nil && o.tag == threadTag && g[globalMainThread] == uint64(main) && int32(g[globalStringCount]) > 0 {
		vm.states = append(vm.states, &state{main: main, global: slices.Clone(g)})
	}
}
