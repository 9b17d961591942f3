package cora

import (
	"fmt"

	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/value"
)

func (r runtime) Info() info.Report {
	used, free := r.p.usage()
	report := info.New(r.p.proc, []info.Part{{Name: "heap, objects", Bytes: used}, {Name: "heap, free", Bytes: free}})
	report.Runtime, report.Version, report.Backend = "cora", "8afa383", "native"
	for i, vm := range r.p.vms {
		text := fmt.Sprintf("at %v, with %s; %s of its trampoline in progress", vm.addr, value.Plural(len(vm.globals()), "global"), value.Plural(len(r.p.runs(vm)), "run"))
		report.Facts = append(report.Facts, info.Fact{Name: fmt.Sprint("VM ", i+1), Text: text}, info.Fact{Name: "collector", Text: vm.collector()})
	}
	return report
}

// isPending reports whether the next return to the trampoline will start a collection.
func (vm *vm) isPending() bool {
	return uint32(vm.gc[gcPhase]) == 0 && vm.gc[gcAllocated] > vm.gc[gcTrigger]
}

func (vm *vm) collector() string {
	const firstVersion, versionStep = 2, 2
	text := value.Plural(int64(vm.gc[gcVersion]-firstVersion)/versionStep, "collection") + " done; "
	switch {
	case vm.isPending():
		return text + "one is pending, and starts at the next safepoint"
	case uint32(vm.gc[gcPhase]) != 0:
		return text + "one is under way, a step at each allocation"
	}
	return text + "the next is due in " + value.Bytes(int64(vm.gc[gcTrigger]-vm.gc[gcAllocated]))
}
