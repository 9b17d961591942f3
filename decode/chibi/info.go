package chibi

import (
	"fmt"

	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/value"
)

func (r runtime) Info() info.Report {
	vm, census := r.vm, r.vm.census()
	report := info.New(vm.proc, []info.Part{{Name: "heap, objects", Bytes: census.used}, {Name: "heap, free", Bytes: census.free}})
	report.Runtime, report.Version, report.Backend = "chibi", vm.version, "bytecode"
	objects := 0
	for i, h := range vm.heaps {
		text := fmt.Sprintf("%s and %s; its root context is at %v", value.Plural(len(h.chunks), "chunk"), value.Plural(len(h.types), "type"), h.root)
		report.Facts = append(report.Facts, info.Fact{Name: fmt.Sprint("heap ", i+1), Text: text})
		for range vm.chain(word(h.globals[globalPreserved]), pairCdr) {
			objects++
		}
	}
	held := fmt.Sprintf("%s (see stack --values) and %s in %s", value.Plural(len(vm.preserved()), "preserved variable"), value.Plural(objects, "object"), preservedName)
	report.Facts = append(report.Facts, info.Fact{Name: "C holds", Text: held})
	for _, at := range census.damage {
		report.Notes = append(report.Notes, fmt.Sprintf("the sizes are too low: the heap is damaged or missing at %v", at))
	}
	return report
}
