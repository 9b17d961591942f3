package lua

import (
	"fmt"
	"iter"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/cycle"
	"github.com/camlscope/camlscope/decode/lang"
)

// list yields the objects in one of a state's lists. If that is damaged, an error ends it.
func (vm *vm) list(s *state, head int) iter.Seq2[object, error] {
	const smallest = stringHeader
	return func(yield func(object, error) bool) {
		v := view{vm: vm}
		most := min(s.bytes()/smallest, 1<<32)
		var check cycle.Check[uint64]
		for addr, n := s.global[head], int64(0); addr != 0; n++ {
			if addr-uint64(v.start) >= 8*uint64(len(v.near)) {
				start, data, _ := vm.proc.Span(core.Addr(addr)) // load fails if there is none
				v.start, v.near = start, lang.Words(data)
			}
			o, ok := v.load(addr)
			if !ok || n > most || check.Repeats(addr) {
				yield(o, fmt.Errorf("a list of Lua's objects is damaged at %v", o.addr))
				return
			}
			if !yield(o, nil) {
				return
			}
			addr = o.words[0]
		}
	}
}

// objects yields every object of every state, and an error for each list that is damaged.
func (vm *vm) objects(yield func(object, error) bool) {
	for _, s := range vm.states {
		for _, head := range []int{globalAll, globalFinalizable, globalFinalizing, globalFixed} {
			for o, err := range vm.list(s, head) {
				if !yield(o, err) {
					return
				}
			}
		}
	}
}

func (vm *vm) Allocated(yield func(core.Addr) bool) {
	for o, err := range vm.objects {
		if err == nil && !yield(o.addr) {
			return
		}
	}
}

// listCoroutines returns the threads of all states, and why there may be more. Only a walk of all objects finds them.
func (vm *vm) listCoroutines() (addrs []core.Addr, missing []string) {
	for o, err := range vm.objects {
		if err != nil {
			missing = append(missing, err.Error())
		} else if o.tag == threadTag {
			addrs = append(addrs, o.addr)
		}
	}
	return addrs, missing
}
