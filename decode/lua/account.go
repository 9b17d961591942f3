package lua

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
)

// Account notes each object and each array that one owns, since all are allocated apart.
func (vm *vm) Account(l lang.Ledger) {
	for _, s := range vm.states {
		main, _ := vm.object(s.main) // findStates has read it
		thread{vm, main}.account(l, vm.globalSize)
		l.Own(core.Addr(s.global[globalStrings]), s.stringTableBytes())
	}
	var userdata []object
	for o, err := range vm.objects {
		size := 8 * int64(len(o.words))
		switch {
		case err != nil || o.tag == threadTag && vm.isMain(o.addr):
			continue
		case o.tag == threadTag:
			thread{vm, o}.account(l, 0)
			continue
		case o.tag.isString():
			size += int64(o.stringLength()) + 1
		case o.tag == userdataTag:
			size, userdata = size+o.userdataBytes(), append(userdata, o)
		case o.tag == tableTag:
			array, nodes, _ := vm.far().tableParts(o.words) // a damaged one has neither
			l.Own(core.Addr(o.words[tableArray]), 8*int64(len(array)))
			l.Own(core.Addr(o.words[tableNodes]), 8*int64(len(nodes)))
		case o.tag == prototypeTag:
			for _, a := range prototypeArrays {
				l.Own(core.Addr(o.words[a.address]), int64(len(prototype{vm, o}.bytes(a))))
			}
		}
		l.Own(o.addr, size)
	}
	for _, o := range userdata {
		l.Refer(o.addr.Add(8*int64(len(o.words))), o.userdataBytes())
	}
}

// account notes a thread, the bytes that follow it, its stack and its CallInfos.
func (t thread) account(l lang.Ledger, following uint64) {
	const nextCall = 3
	l.Own(t.addr-threadExtra, int64(threadExtra+t.threadSize+following))
	l.Own(t.slotAddr(0), 8*int64(len(t.read(t.words[t.threadStack], t.capacity()*slotSize/8))))
	info := t.words[t.threadBaseCall:]
	for n := 0; info != nil && info[nextCall] != 0 && n < t.callInfos(); n++ {
		l.Own(core.Addr(info[nextCall]), callInfoSize)
		info = t.read(info[nextCall], callInfoSize/8)
	}
}
