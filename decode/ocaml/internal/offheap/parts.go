package offheap

import (
	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/internal/account"
	"github.com/camlscope/camlscope/decode/ocaml/internal/graph"
)

const (
	runTop  = "top says which values hold it, and diff of two snapshots which of them grow."
	collect = "The collector has yet to free it. Gc.full_major () does so now"
)

// The parts of the report. The ledger gives all of the major heap to majorFree,
// from which the blocks are then taken out.
var (
	majorLive    = &account.Part{Name: "major heap, live", Contents: info.LiveBlocks, Advice: runTop}
	majorGarbage = &account.Part{Name: "major heap, garbage", Contents: info.DeadBlocks, Advice: collect + ", and a lower space_overhead (OCAMLRUNPARAM=o=60) keeps less."}
	majorFree    = &account.Part{Name: "major heap, free"}
	minorHeaps   = &account.Part{Name: "minor heaps", Advice: "Each domain has one, of the size that OCAMLRUNPARAM=s= gives in words."}

	runtimeTables     = &account.Part{Name: "tables of the collector and the runtime"}
	threadDescriptors = &account.Part{Name: "thread descriptors"}

	fiberStacks   = &account.Part{Name: "fiber stacks", Contents: info.Stacks, Advice: "stack shows what the fibers wait for, and top who keeps them. A stack never shrinks while its fiber lives."}
	droppedFibers = &account.Part{
		Name:   "fiber stacks of dropped continuations",
		Advice: "A continuation that is never resumed keeps its stack for good. Have the handler call discontinue on those that it gives up.",
	}

	bigarrays      = &account.Part{Name: "Bigarray buffers", Buffers: graph.BigarrayBuffer, Advice: runTop}
	channels       = &account.Part{Name: "channels", Buffers: graph.ChannelBuffer, Advice: runTop}
	listedChannels = &account.Part{
		Name:   "channels that only the runtime's list keeps",
		Advice: "An out_channel that is dropped with unflushed data is kept until exit. Close it with close_out_noerr, also when a write has failed.",
	}

	heldByValues  = &account.Part{Name: "malloc, held by OCaml values", Conservative: true, Advice: runTop}
	heldByGarbage = &account.Part{
		Name: "outside the heap, held by garbage", Conservative: true,
		Advice: collect + ". Stubs should allocate with caml_alloc_custom_mem, so that it knows how much each block holds.",
	}
)
