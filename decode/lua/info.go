package lua

import (
	"fmt"
	"strings"

	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/value"
)

func (r runtime) Info() info.Report {
	vm := r.vm
	var bytes int64
	var facts []info.Fact
	for i, s := range vm.states {
		bytes += s.bytes()
		text := fmt.Sprintf("%s at %v; %s", value.Bytes(s.bytes()), s.main, s.collector())
		facts = append(facts, info.Fact{Name: fmt.Sprint("state ", i+1), Text: text})
	}
	report := info.New(vm.proc, []info.Part{{Name: "Lua's objects", Bytes: bytes}})
	report.Runtime, report.Version, report.Backend = "lua", vm.version, "bytecode"
	report.Facts = append(append(report.Facts, facts...), info.Fact{Name: "C holds", Text: vm.heldByC()})
	return report
}

func (s *state) collector() string {
	phases := append(strings.Fields("marking marking marking sweeping sweeping sweeping sweeping finalizing"), "between cycles")
	phase, generational := int(uint8(s.global[globalCollector]>>40)), uint8(s.global[globalCollector]>>48) == 1
	if generational {
		return "generational collector"
	}
	return "incremental collector, " + phases[min(phase, len(phases)-1)]
}

// heldByC counts the slots of the C calls in progress, and the references that luaL_ref has made.
func (vm *vm) heldByC() string {
	const predefined = 2
	var slots, references int
	for _, t := range vm.allThreads(false) {
		calls, _ := t.calls() // stack says what is missing
		for _, c := range calls {
			if c.isC() {
				slots += c.end - c.function - 1
			}
		}
	}
	for _, s := range vm.states {
		registry, _ := vm.tableAt(uint64(s.registry())) // a damaged one has no entries
		for key, data := range registry.entries {
			// A free reference holds the number of the next.
			if key.tag == integerTag && int64(key.bits) > predefined && data.tag != integerTag {
				references++
			}
		}
	}
	return fmt.Sprintf("%s (see stack --values) and %s in %s", value.Plural(slots, "stack slot"), value.Plural(references, "reference"), registryName)
}
