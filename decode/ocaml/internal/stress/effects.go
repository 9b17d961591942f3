package stress

import "strings"

// An effect is a set of things that a function of the runtime does.
type effect uint16

const (
	collects     effect = 1 << iota // it may run the collector
	allocates                       // its result is a block that it made
	callsBack                       // it runs OCaml code
	raises                          // it does not return
	releases                        // the runtime lock
	acquires                        // the runtime lock
	stores                          // into the field that is its first argument
	leavesUnset                     // the fields of its result
	registers                       // its first argument, as a global root
	entersThread                    // it makes the calling thread known to the runtime
	usesState                       // it does none of the above, but needs the lock all the same

	needsLock = collects | allocates | raises | releases | stores | usesState
	// A [@@noalloc] call has not saved the state that these need.
	needsState = collects | raises | releases
)

// effects has the functions of the C interface that matter, by name or, with a
// star, by prefix. The first match counts. Any other function is taken to have
// allocated if the allocation pointer has moved when it returns.
var effects = []struct {
	name string
	effect
}{
	{"caml_alloc_small", collects | allocates | leavesUnset},
	{"caml_alloc_shr*", allocates | leavesUnset}, // it only asks for a collection
	{"caml_alloc_dependent_memory", usesState},
	{"caml_alloc_small_dispatch", collects},
	{"caml_alloc_stack", 0},
	{"caml_alloc_for_heap", 0},
	{"caml_alloc", collects | allocates},
	{"caml_alloc_*", collects | allocates},
	{"caml_copy_string*", collects | allocates},
	{"caml_copy_double", collects | allocates},
	{"caml_copy_int32", collects | allocates},
	{"caml_copy_int64", collects | allocates},
	{"caml_copy_nativeint", collects | allocates},
	{"caml_ba_alloc*", collects | allocates},
	{"caml_input_val*", collects},
	{"caml_callback*", collects | callsBack},
	{"caml_process_pending_actions*", collects | callsBack},
	{"caml_check_urgent_gc", collects},
	{"caml_minor_collection", collects},
	{"caml_gc_minor", collects},
	{"caml_gc_major", collects},
	{"caml_gc_full_major", collects},
	{"caml_gc_compaction", collects},
	{"caml_raise_if_exception", usesState},
	{"caml_raise_continuation_already_resumed", raises},
	{"caml_raise", raises},
	{"caml_raise_constant", raises},
	{"caml_raise_not_found", raises},
	{"caml_raise_end_of_file", raises},
	{"caml_raise_zero_divide", raises},
	{"caml_raise_out_of_memory", raises},
	{"caml_raise_stack_overflow", raises},
	{"caml_raise_sys_blocked_io", raises},
	{"caml_array_bound_error", raises},
	{"caml_raise_with_*", raises | collects},
	{"caml_raise_sys_error", raises | collects},
	{"caml_sys_error", raises | collects},
	{"caml_failwith*", raises | collects},
	{"caml_invalid_argument*", raises | collects},
	{"caml_enter_blocking_section*", releases},
	{"caml_leave_blocking_section", acquires},
	{"caml_c_thread_register*", entersThread},
	{"caml_modify", stores},
	{"caml_initialize", stores},
	{"caml_register_global_root", registers},
	{"caml_register_generational_global_root", registers},
	{"caml_modify_generational_global_root", usesState},
	{"caml_bad_caml_state", usesState}, // which OCaml 5's CAMLparam calls when the lock is not held
}

func effectOf(name string) effect {
	if !strings.HasPrefix(name, "caml_") {
		return 0
	}
	for _, e := range effects {
		if prefix, isPrefix := strings.CutSuffix(e.name, "*"); name == prefix || isPrefix && strings.HasPrefix(name, prefix) {
			return e.effect
		}
	}
	return 0
}

// lateReads has the functions that allocate before they read through a C
// pointer, with that argument's position.
var lateReads = map[string]int{
	"caml_copy_string":              0,
	"caml_alloc_initialized_string": 1,
	"caml_failwith":                 0,
	"caml_invalid_argument":         0,
	"caml_raise_with_string":        1,
	"caml_input_value_from_block":   0,
}

// takesArray reports whether a function's second and third arguments are a count and an array of values.
func takesArray(name string) bool {
	return strings.HasPrefix(name, "caml_callbackN") || name == "caml_raise_with_args"
}
