package gcheap

import (
	"testing"

	"github.com/camlscope/camlscope/internal/fixture"
)

func TestConstantsAgreeWithHeaders(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		var l fixture.Layout
		l.Include("memory", "weak")
		l.Equal("CAML_EPHE_DATA_OFFSET", EphemeronData)
		l.Equal("CAML_EPHE_FIRST_KEY", EphemeronFirstKey)
		l.Equal("Max_young_wosize", maxYoungWosize)
		if c.AtLeast(5, 3) {
			l.Equal("offsetof(caml_domain_state, memprof_young_trigger) - offsetof(caml_domain_state, memprof)", memprofBeforeTrigger)
		}
		if c.AtLeast(5, 0) {
			l.Include("finalise", "gc_stats", "sizeclasses")
			l.Equal("POOL_WSIZE * 8", poolSize)
			l.Equal("POOL_HEADER_WSIZE * 8", poolHeader)
			l.Equal("sizeof(struct final)", finalSize)
			l.Offset("struct finalisable", "young", setCount)
			l.Offset("struct caml_final_info", "last", infoLast)
			l.Offset("struct caml_final_info", "todo_head", infoTodo)
			l.Offset("struct caml_final_info", "next", infoNext)
			l.Offset("struct heap_stats", "pool_live_words", statPoolLiveWords)
			l.Offset("struct heap_stats", "large_words", statLargeWords)
		} else {
			l.Include("major_gc")
			l.Equal("Phase_clean", phaseClean)
			l.Equal("Phase_sweep", phaseSweep)
		}
		l.Check(t, c)
	})
}
