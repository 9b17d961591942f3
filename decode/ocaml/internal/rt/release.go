package rt

import (
	"fmt"
	"maps"

	"github.com/camlscope/camlscope/core"
)

// A release is what one minor version of OCaml lays out in its own way.
// Offsets are in bytes, for amd64 with glibc; [Runtime.mutexSize] corrects
// them for other mutexes.
type release struct {
	major, minor int

	// marker is a symbol that both backends export from this release on. It
	// tells the release of a program that holds no version string.
	marker string

	// state gives the offsets of the fields of the domain state. It is empty
	// up to 4.09, where each field is a global variable.
	state map[field]int64

	rootNext  int64 // of the link in a cell of a list of global roots
	rootFirst int64 // of the first cell in such a list

	chunkHead int64 // size of the head below a 4.x heap chunk

	domain      domainLayout
	threadTable int64   // size of an entry of thread_table
	threadRaise int64   // offset of external_raise in a bytecode thread
	tablesMoved bool    // all_domains and thread_table are pointers, not arrays
	slotWords   []int64 // of each size class, header included
	wasteFirst  bool    // the words that fill no slot precede a pool's slots
}

// domainLayout describes dom_internal, the 5.x record of a domain.
type domainLayout struct{ size, state, running, backupThread int64 }

// A field is a member of the domain state, named as in domain_state.tbl.
type field string

const (
	stateYoungPtr        field = "young_ptr"
	stateYoungStart      field = "young_start"
	stateYoungEnd        field = "young_end"
	stateYoungAllocStart field = "young_alloc_start"
	stateYoungAllocEnd   field = "young_alloc_end"
	stateInMinorGC       field = "in_minor_collection"
	stateRefTable        field = "ref_table"
	stateMinorTables     field = "minor_tables"
	stateExceptionPtr    field = "exception_pointer"
	stateExnHandler      field = "exn_handler"
	stateStackHigh       field = "stack_high"
	stateExternSP        field = "extern_sp"
	stateTrapSP          field = "trapsp"
	stateExternalRaise   field = "external_raise"
	stateTopOfStack      field = "top_of_stack"
	stateBottomOfStack   field = "bottom_of_stack"
	stateLastReturn      field = "last_return_address"
	stateCurrentStack    field = "current_stack"
	stateCStack          field = "c_stack"
	stateGCRegs          field = "gc_regs"
	stateLastException   field = "backtrace_last_exn"
	stateLocalRoots      field = "local_roots"
	stateEpheInfo        field = "ephe_info"
	stateFinalInfo       field = "final_info"
	stateSharedHeap      field = "shared_heap"
	stateDLSRoot         field = "dls_root"
	stateMinorCount      field = "stat_minor_collections"
	stateMajorCount      field = "stat_major_collections"
	stateMemprofTrigger  field = "memprof_young_trigger"
)

// releases returns the table of known releases, oldest first. Each row is the
// one before it, with what changed.
func releases() []release {
	const gone = -1
	var table []release
	var row release
	add := func(major, minor int, marker string, moved map[field]int64) {
		state := map[field]int64{}
		if major == row.major {
			maps.Copy(state, row.state)
		}
		maps.Copy(state, moved)
		maps.DeleteFunc(state, func(_ field, offset int64) bool { return offset == gone })
		row.major, row.minor, row.marker, row.state = major, minor, marker, state
		table = append(table, row)
	}

	row.rootFirst, row.rootNext, row.chunkHead, row.threadRaise = 8, 8, 32, 72
	add(4, 8, "caml_young_ptr", nil)
	add(4, 9, "caml_sys_argv", nil)
	add(4, 10, "Caml_state", map[field]int64{
		stateYoungPtr: 0, stateExceptionPtr: 16, stateYoungAllocStart: 48, stateYoungAllocEnd: 56,
		stateInMinorGC: 88, stateRefTable: 104, stateStackHigh: 136, stateExternSP: 152, stateTrapSP: 160,
		stateTopOfStack: 192, stateBottomOfStack: 200, stateLastReturn: 208, stateGCRegs: 216,
		stateLastException: 248, stateLocalRoots: 280, stateMinorCount: 312, stateMajorCount: 320,
		stateExternalRaise: 176,
	})
	row.rootFirst, row.rootNext = 0, 16
	add(4, 11, "caml_memprof_do_roots", nil)
	row.chunkHead = 48
	add(4, 12, "caml_shrink_mark_stack", map[field]int64{
		stateStackHigh: 144, stateExternSP: 160, stateTrapSP: 168, stateExternalRaise: 184,
		stateTopOfStack: 200, stateBottomOfStack: 208, stateLastReturn: 216, stateGCRegs: 224,
		stateLastException: 256, stateLocalRoots: 288, stateMinorCount: 320, stateMajorCount: 328,
	})
	add(4, 13, "caml_do_exit", map[field]int64{stateYoungPtr: 8})
	row.chunkHead = 56
	add(4, 14, "caml_ml_set_buffered", nil)

	row.chunkHead, row.threadTable, row.threadRaise = 0, 136, 120
	row.domain = domainLayout{size: 280, state: 8, running: 120, backupThread: 152}
	row.slotWords = []int64{
		1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 20, 23,
		26, 29, 33, 37, 42, 47, 53, 59, 65, 73, 81, 89, 99, 108, 118, 128,
	}
	add(5, 0, "caml_minor_heaps_start", map[field]int64{
		stateYoungPtr: 8, stateYoungStart: 16, stateYoungEnd: 24,
		stateCurrentStack: 32, stateExnHandler: 40, stateCStack: 56, stateGCRegs: 80, stateMinorTables: 88,
		stateLocalRoots: 160, stateEpheInfo: 168, stateFinalInfo: 176, stateLastException: 208,
		stateSharedHeap: 272, stateDLSRoot: 320, stateMinorCount: 400, stateExternalRaise: 456,
	})
	add(5, 1, "caml_minor_collections_count", map[field]int64{
		stateCurrentStack: 40, stateExnHandler: 48, stateCStack: 64, stateGCRegs: 88, stateMinorTables: 96,
		stateLocalRoots: 152, stateEpheInfo: 160, stateFinalInfo: 168, stateLastException: 200,
		stateDLSRoot: 296, stateMinorCount: gone, stateExternalRaise: 448,
	})
	row.wasteFirst, row.threadRaise = true, 136
	row.slotWords = []int64{
		1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 17, 19, 22, 25,
		28, 32, 33, 37, 42, 47, 53, 59, 65, 73, 81, 89, 99, 108, 118, 128,
	}
	add(5, 2, "caml_interrupt_all_signal_safe", nil)
	row.threadTable, row.tablesMoved = 144, true
	row.domain = domainLayout{size: 264, state: 8, running: 112, backupThread: 144}
	add(5, 3, "caml_process_pending_actions_res", map[field]int64{
		stateLocalRoots: 160, stateEpheInfo: 168, stateFinalInfo: 176, stateLastException: 208,
		stateSharedHeap: 280, stateDLSRoot: 304, stateExternalRaise: 456, stateMemprofTrigger: 472,
	})
	row.domain = domainLayout{size: 272, state: 16, running: 120, backupThread: 144}
	add(5, 4, "caml_gc_ramp_up", map[field]int64{
		stateLocalRoots: 192, stateEpheInfo: 200, stateFinalInfo: 208, stateLastException: 240,
		stateSharedHeap: 312, stateDLSRoot: 336, stateExternalRaise: 488, stateMemprofTrigger: 504,
	})
	return table
}

// String returns the release as its makers write it: 4.08, 5.3.
func (rel *release) String() string {
	if rel.major == 4 {
		return fmt.Sprintf("4.%02d", rel.minor)
	}
	return fmt.Sprintf("%d.%d", rel.major, rel.minor)
}

// amd64MutexSize is the size of pthread_mutex_t that the table assumes.
const amd64MutexSize = 40

// mutexSize returns the size of the target's pthread_mutex_t.
func (r *Runtime) mutexSize() int64 {
	if r.proc.Arch() == core.ARM64 {
		if _, glibc := r.proc.Lookup("gnu_get_libc_version"); glibc {
			return 48
		}
	}
	return amd64MutexSize
}
