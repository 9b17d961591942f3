package lua

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/lazy"
)

// A release has what differs between the releases of Lua 5.4.
type release struct {
	threadSize, globalSize uint64 // in bytes
	// The words of a thread, and of a global state.
	threadStackEnd, threadStack, threadUpvalues, threadBaseCall int
	globalMainThread, globalEventNames, globalMetatables        int
	// roundedUpBit, of a table's header, says that its array's size is the next power of two.
	roundedUpBit uint
	// The bits of a call's status. A fresh call began a native frame of the interpreter.
	// Where no bit says so, every call does.
	callIsFresh, callIsHooked, callIsTail, callFinalizes uint16
}

// releaseOf returns the layout of a version such as "5.4.4".
func releaseOf(version string) release {
	r := release{
		threadSize: 200, globalSize: 1416,
		threadStackEnd: 5, threadStack: 6, threadUpvalues: 7, threadBaseCall: 12,
		globalMainThread: 33, globalEventNames: 35, globalMetatables: 60,
		roundedUpBit: 23, callIsFresh: 1 << 2, callIsHooked: 1 << 3, callIsTail: 1 << 5, callFinalizes: 1 << 7,
	}
	switch version {
	case "5.4.0":
		r.threadStackEnd, r.threadStack, r.threadUpvalues = 6, 7, 8
		r.globalMainThread, r.globalEventNames, r.globalMetatables = 32, 34, 59
		r.roundedUpBit = 15
	case "5.4.1":
		r.threadSize, r.globalSize, r.threadBaseCall = 192, 1424, 11
	case "5.4.2":
		r.threadSize, r.threadBaseCall = 192, 11
	}
	if version == "5.4.0" || version == "5.4.1" {
		r.callIsFresh, r.callIsHooked, r.callIsTail, r.callFinalizes = 0, 1<<2, 1<<4, 1<<6
	}
	return r
}

const supported = "camlscope reads Lua 5.4"

// identify finds the module that holds Lua 5.4, and its version. It refuses any other Lua, unless that one is there too.
func (vm *vm) identify() error {
	var refusal error
	for _, m := range vm.proc.Modules() {
		version, err := versionIn(m)
		if err == nil {
			vm.version, vm.library, vm.release = version, m, releaseOf(version)
			return nil
		}
		if !errors.Is(err, errAbsent) {
			refusal = cmp.Or(refusal, err)
		}
	}
	return cmp.Or(refusal, errAbsent)
}

var (
	// ident matches lua_ident, which a linker may drop, since nothing refers to it.
	ident = lazy.Regexp(`\$Lua(?:Version)?: Lua ((\d+\.\d+)\.\d+)`)
	// series matches the value of _VERSION.
	series = lazy.Regexp(`Lua ((5\.\d))\x00`)
)

func versionIn(m *core.Module) (string, error) {
	data, _, _ := m.Section(".rodata")
	if _, ok := m.Lookup("luaJIT_setmode"); ok || bytes.Contains(data, []byte("\x00LuaJIT 2.")) {
		return "", errors.New("LuaJIT is not supported: " + supported)
	}
	match := ident().FindSubmatch(data)
	if match == nil && bytes.Contains(data, []byte("attempt to %s a %s value")) {
		match = series().FindSubmatch(data)
	}
	switch {
	case match == nil:
		return "", errAbsent
	case string(match[2]) != "5.4":
		return "", fmt.Errorf("this is Lua %s, which is not supported: %s", match[1], supported)
	}
	return string(match[1]), nil
}
