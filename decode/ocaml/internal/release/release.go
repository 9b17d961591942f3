// Package release is the one table of what differs between releases of OCaml.
// A test checks it against the headers of each installed compiler.
package release

import (
	"fmt"
	"maps"
	"sync"
)

// A Release is what one minor version of OCaml lays out in its own way.
// Offsets are in bytes, for amd64 with glibc; readers correct them where
// a mutex is not of [MutexSize].
type Release struct {
	Major, Minor int

	// Marker is a symbol that both backends export from this release on. It
	// tells the release of a program that holds no version string.
	Marker string
	// Message is a string that the runtime holds from this release on, or "". It
	// serves where the linker dropped the marker, or strip took it.
	Message string

	// State gives the offsets of the fields of the domain state. It is empty
	// up to 4.09, where each field is a global variable.
	State map[Field]int64

	RootNext  int64 // of the link in a cell of a list of global roots
	RootFirst int64 // of the first cell in such a list

	ChunkHead int64 // size of the head below a 4.x heap chunk

	Domain      DomainLayout
	ThreadTable int64   // size of an entry of thread_table
	ThreadRaise int64   // offset of external_raise in a bytecode thread
	TablesMoved bool    // all_domains and thread_table are pointers, not arrays
	SlotWords   []int64 // of each size class, header included
	WasteFirst  bool    // the words that fill no slot precede a pool's slots

	// The functions of 5.x that take over a finished domain's work, and that ask for a minor collection.
	OrphanEphemerons, OrphanFinalisers, RequestMinorGC string
}

// DomainLayout describes dom_internal, the 5.x record of a domain.
type DomainLayout struct{ Size, State, Running, BackupThread int64 }

// A Field is a member of the domain state, named as in domain_state.tbl.
type Field string

// The fields that are read.
const (
	YoungPtr        Field = "young_ptr"
	YoungStart      Field = "young_start"
	YoungEnd        Field = "young_end"
	YoungAllocStart Field = "young_alloc_start"
	YoungAllocEnd   Field = "young_alloc_end"
	InMinorGC       Field = "in_minor_collection"
	RefTable        Field = "ref_table"
	MinorTables     Field = "minor_tables"
	ExceptionPtr    Field = "exception_pointer"
	ExnHandler      Field = "exn_handler"
	StackHigh       Field = "stack_high"
	ExternSP        Field = "extern_sp"
	TrapSP          Field = "trapsp"
	ExternalRaise   Field = "external_raise"
	TopOfStack      Field = "top_of_stack"
	BottomOfStack   Field = "bottom_of_stack"
	LastReturn      Field = "last_return_address"
	CurrentStack    Field = "current_stack"
	CStack          Field = "c_stack"
	GCRegs          Field = "gc_regs"
	LastException   Field = "backtrace_last_exn"
	LocalRoots      Field = "local_roots"
	EpheInfo        Field = "ephe_info"
	FinalInfo       Field = "final_info"
	SharedHeap      Field = "shared_heap"
	DLSRoot         Field = "dls_root"
	MinorCount      Field = "stat_minor_collections"
	MajorCount      Field = "stat_major_collections"
	MinorWords      Field = "stat_minor_words"
	PromotedWords   Field = "stat_promoted_words"
	MajorWords      Field = "stat_major_words"
	AllocatedWords  Field = "allocated_words" // on the major heap, and not yet in MajorWords
	MemprofTrigger  Field = "memprof_young_trigger"
	ExtraParams     Field = "extra_params" // arguments that do not fit in registers; on the stack before 4.14
)

// Table returns the known releases, oldest first. The result is shared, and read-only.
var Table = sync.OnceValue(newTable)

// newTable makes each row from the one before it, with what changed.
func newTable() []Release {
	const gone = -1
	var table []Release
	var row Release
	add := func(major, minor int, marker string, moved map[Field]int64) {
		state := map[Field]int64{}
		if major == row.Major {
			maps.Copy(state, row.State)
		}
		maps.Copy(state, moved)
		maps.DeleteFunc(state, func(_ Field, offset int64) bool { return offset == gone })
		row.Major, row.Minor, row.Marker, row.State = major, minor, marker, state
		table = append(table, row)
		row.Message = ""
	}

	row.RootFirst, row.RootNext, row.ChunkHead, row.ThreadRaise = 8, 8, 32, 72
	add(4, 8, "caml_young_ptr", nil)
	add(4, 9, "caml_sys_argv", nil)
	add(4, 10, "Caml_state", map[Field]int64{
		YoungPtr: 0, ExceptionPtr: 16, YoungAllocStart: 48, YoungAllocEnd: 56,
		InMinorGC: 88, RefTable: 104, StackHigh: 136, ExternSP: 152, TrapSP: 160,
		TopOfStack: 192, BottomOfStack: 200, LastReturn: 208, GCRegs: 216,
		LastException: 248, LocalRoots: 280, MinorCount: 312, MajorCount: 320,
		ExternalRaise: 176, MinorWords: 288, PromotedWords: 296, MajorWords: 304,
	})
	row.RootFirst, row.RootNext = 0, 16
	add(4, 11, "caml_memprof_do_roots", nil)
	row.ChunkHead = 48
	row.Message = "Growing mark stack to"
	add(4, 12, "caml_shrink_mark_stack", map[Field]int64{
		StackHigh: 144, ExternSP: 160, TrapSP: 168, ExternalRaise: 184,
		TopOfStack: 200, BottomOfStack: 208, LastReturn: 216, GCRegs: 224,
		LastException: 256, LocalRoots: 288, MinorCount: 320, MajorCount: 328,
		MinorWords: 296, PromotedWords: 304, MajorWords: 312,
	})
	row.Message = "overhead at start of cycle"
	add(4, 13, "caml_do_exit", map[Field]int64{YoungPtr: 8})
	row.ChunkHead = 56
	add(4, 14, "caml_ml_set_buffered", map[Field]int64{ExtraParams: 416})

	row.ChunkHead, row.ThreadTable, row.ThreadRaise = 0, 136, 120
	row.Domain = DomainLayout{Size: 280, State: 8, Running: 120, BackupThread: 152}
	row.SlotWords = []int64{
		1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 20, 23,
		26, 29, 33, 37, 42, 47, 53, 59, 65, 73, 81, 89, 99, 108, 118, 128,
	}
	row.OrphanEphemerons, row.OrphanFinalisers = "caml_add_to_orphaned_ephe_list", "caml_add_orphaned_finalisers"
	row.RequestMinorGC = "caml_try_stw_empty_minor_heap_on_all_domains"
	add(5, 0, "caml_minor_heaps_start", map[Field]int64{
		YoungPtr: 8, YoungStart: 16, YoungEnd: 24,
		CurrentStack: 32, ExnHandler: 40, CStack: 56, GCRegs: 80, MinorTables: 88,
		LocalRoots: 160, EpheInfo: 168, FinalInfo: 176, LastException: 208,
		SharedHeap: 272, DLSRoot: 320, MinorCount: 400, ExternalRaise: 456,
		ExtraParams: 464, AllocatedWords: 120, MinorWords: 376, PromotedWords: 384, MajorWords: 392,
	})
	row.Message = "Mark Ephemeron: %s. Ephemeron cycle"
	add(5, 1, "caml_minor_collections_count", map[Field]int64{
		CurrentStack: 40, ExnHandler: 48, CStack: 64, GCRegs: 88, MinorTables: 96,
		LocalRoots: 152, EpheInfo: 160, FinalInfo: 168, LastException: 200,
		DLSRoot: 296, MinorCount: gone, ExternalRaise: 448, ExtraParams: 456, AllocatedWords: 128,
	})
	row.WasteFirst, row.ThreadRaise = true, 136
	row.SlotWords = []int64{
		1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 17, 19, 22, 25,
		28, 32, 33, 37, 42, 47, 53, 59, 65, 73, 81, 89, 99, 108, 118, 128,
	}
	row.OrphanEphemerons, row.OrphanFinalisers = "caml_orphan_ephemerons", "caml_orphan_finalisers"
	row.RequestMinorGC = "caml_try_empty_minor_heap_on_all_domains"
	row.Message = "Compacting heap start"
	add(5, 2, "caml_interrupt_all_signal_safe", map[Field]int64{ExtraParams: 472})
	row.ThreadTable, row.TablesMoved = 144, true
	row.Domain = DomainLayout{Size: 264, State: 8, Running: 112, BackupThread: 144}
	row.Message = "Failed to allocate all_domains"
	add(5, 3, "caml_process_pending_actions_res", map[Field]int64{
		LocalRoots: 160, EpheInfo: 168, FinalInfo: 176, LastException: 208,
		SharedHeap: 280, DLSRoot: 304, ExternalRaise: 456, MemprofTrigger: 472,
		ExtraParams: 480, MinorWords: 384, PromotedWords: 392, MajorWords: 400,
	})
	row.Domain = DomainLayout{Size: 272, State: 16, Running: 120, BackupThread: 144}
	row.Message = "allocated (suspended)"
	add(5, 4, "caml_gc_ramp_up", map[Field]int64{
		LocalRoots: 192, EpheInfo: 200, FinalInfo: 208, LastException: 240,
		SharedHeap: 312, DLSRoot: 336, ExternalRaise: 488, MemprofTrigger: 504,
		ExtraParams: 512, MinorWords: 416, PromotedWords: 424, MajorWords: 432,
	})
	return table
}

// String returns the release as its makers write it: 4.08, 5.3.
func (rel *Release) String() string {
	if rel.Major == 4 {
		return fmt.Sprintf("4.%02d", rel.Minor)
	}
	return fmt.Sprintf("%d.%d", rel.Major, rel.Minor)
}

// MutexSize is the size of pthread_mutex_t that the table assumes.
const MutexSize = 40
