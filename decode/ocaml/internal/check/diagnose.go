package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/verify"
)

// diagnose groups the faults of the sweep and the roots, and words them.
func (c *checker) diagnose(s *sweeper) {
	byVictim := map[core.Addr]fault{}
	for _, f := range s.faults {
		if f.victim != 0 && byVictim[f.victim].word != repr.Word(f.victim) {
			byVictim[f.victim] = f
		}
	}
	c.diagnoseHeaders(byVictim)
	for _, f := range s.faults {
		switch {
		case f.victim != 0, byVictim[f.block.Addr].victim != 0: // whose fields cannot be told
		case f.root == nil && f.slot == 0:
			c.groups.Add(f.severity, f.kind, "", f.block.Addr, func(out *verify.Finding) { c.describeMalformed(out, f) })
		default:
			c.groups.Add(f.severity, f.kind, f.origin(), f.slot, func(out *verify.Finding) { c.describePointer(out, f) })
		}
	}
}

// origin is equal for pointers that the same code probably stored: the same
// root, or the same field of like blocks.
func (f fault) origin() string {
	const largestRecord = 8
	switch {
	case f.root != nil && f.kind == verify.BadRoot:
		return f.root.Kind.String() + f.reason
	case f.root != nil:
		return f.root.Name
	case f.block.Header.Wosize() > largestRecord || f.block.Header.Tag() == repr.ContTag:
		return fmt.Sprint(f.block.Header.Tag())
	}
	return fmt.Sprint(f.block.Header.Tag(), f.block.Header.Wosize(), f.slot-f.block.Addr)
}

// diagnoseHeaders reports each damaged header once, whether the walk or a
// pointer found it. Those that follow another without a break join its group.
func (c *checker) diagnoseHeaders(byVictim map[core.Addr]fault) {
	var last gcheap.Region
	var cause string
	for _, victim := range slices.Sorted(maps.Keys(byVictim)) {
		f := byVictim[victim]
		if f.word == 0 && !c.provesDamage(f) {
			continue
		}
		before, follows := c.blockBefore(victim)
		if _, alsoDamaged := byVictim[before.Addr]; follows && !alsoDamaged || f.target.Region != last {
			last, cause = f.target.Region, fmt.Sprint(before.Tag())
		}
		c.groups.Add(verify.Error, verify.BadHeader, cause, victim, func(out *verify.Finding) {
			out.Message = fmt.Sprintf("the header of the block at %v, in %v, is %s", victim, f.target.Region, c.describeHeader(victim))
			out.Path = c.path(victim)
			if f.word.Addr() == victim {
				out.Path = c.slotPath(f)
			}
			c.blameNeighbour(out, victim)
		})
	}
}

// provesDamage reports whether a header at which the walk broke down is a fault,
// though nothing points to its block.
func (c *checker) provesDamage(f fault) bool {
	g := f.target.Region
	if c.activity.busy || g.Unsettled(f.victim) {
		return false
	}
	// A bounds error leaves such holes in a healthy minor heap, so only a
	// string that has visibly overflowed tells this from one.
	return g.Kind != gcheap.MinorRegion || c.Runtime.Bytecode() || c.overflowedString(f.victim)
}

func (c *checker) describeMalformed(out *verify.Finding, f fault) {
	out.Path = c.path(f.block.Addr)
	out.Message = fmt.Sprintf("the block at %v is malformed: %s", f.block.Addr, f.reason)
	out.Evidence = []string{"it holds " + c.contents(repr.Block{Addr: f.block.Addr, Header: f.block.Header})}
	switch f.kind {
	case verify.BadPadding:
		out.Cause = "C code wrote past the end of this string, whose last word holds its length."
		out.Fix = "Allocate with caml_alloc_string for the whole length, and write at most caml_string_length bytes: strcpy and sprintf add one."
	case verify.BadCustom:
		out.Cause = "C code overwrote the block's first word, or gave it operations that did not outlive the call."
		out.Fix = "Reach the payload with Data_custom_val, not Field or a cast, and make the custom_operations static."
	case verify.BadClosure:
		out.Cause = "C code stored into a closure as if it were a record, or built one by hand."
		out.Fix = "Check that the stub's arguments are in the order of its external declaration. Only the compiler can make closures."
	default:
		c.blameNeighbour(out, f.block.Addr)
	}
}

// blameNeighbour names the block that a write would have had to overrun.
func (c *checker) blameNeighbour(out *verify.Finding, victim core.Addr) {
	before, ok := c.blockBefore(victim)
	if !ok {
		out.Cause = "Something wrote to this word through a stale pointer or a negative index."
		out.Fix = "Look for C code that keeps a pointer into a value across an allocation."
		return
	}
	out.Evidence = append(out.Evidence, "the block before it by address is "+c.identify(before))
	out.Cause = "That block was overrun: something wrote past its last word."
	out.Fix = "Allocate as many fields as are filled in, and check indices given to Field and Store_field."
	if !before.Tag().Scanned() {
		out.Fix = "Check the length that C code or an unsafe function writes to it against the size allocated."
	}
}

const (
	causeUnrooted = "A C stub kept a value in a plain variable while the collector ran and moved or freed its block, and then used the old address."
	fixUnrooted   = "Declare a stub's values with CAMLparam and CAMLlocal. Give one that outlives the call to caml_register_global_root."
	causeBarrier  = "C code stored into an old block with Field(b, i) = v, which bypasses the write barrier."
	fixBarrier    = "Use Store_field or caml_modify, or caml_initialize in a block fresh from caml_alloc_shr."
)

func (c *checker) describePointer(out *verify.Finding, f fault) {
	out.Path = c.slotPath(f)
	subject, to := c.slotName(f), f.word.Addr()
	switch f.kind {
	case verify.MissingBarrier:
		out.Message = fmt.Sprintf("%s, an old block, points to the young block %v, and the remembered set lacks that field", subject, to)
		if b, err := c.reader.Block(to); err == nil {
			out.Evidence = []string{"the young block holds " + c.contents(b), "the next minor collection will leave the field dangling"}
		}
		out.Cause, out.Fix = causeBarrier, fixBarrier
	case verify.BadRoot:
		out.Message = subject + " " + f.reason
		out.Cause, out.Fix = explainRoot(f.root)
	case verify.WildPointer:
		out.Message = fmt.Sprintf("%s holds %v, which points %s", subject, to, c.describeForeign(to, f.target))
		out.Cause = "C code stored a raw pointer or an untagged integer as a value, or left the field uninitialised."
		out.Fix = "Box pointers in an Abstract_tag or custom block, and tag integers with Val_long."
		if f.root != nil && registered(f.root.Kind) {
			out.Cause, out.Fix = explainRoot(f.root)
		} else {
			c.explainOverread(out, f.word, f.block.Addr)
		}
	default:
		out.Message = fmt.Sprintf("%s points to %v, which is %v", subject, to, f.target)
		c.describeStale(out, f)
	}
}

func explainRoot(root *gcheap.Root) (cause, fix string) {
	switch {
	case root.Kind == gcheap.LocalRoot:
		return "A stub that used CAMLparam left by return or longjmp, or put something other than a value in a CAMLlocal.",
			"Leave by CAMLreturn on every path, and keep C's pointers and integers in plain variables."
	case root.Generational:
		return "C code assigned a generational root directly, or let its memory go while it was registered.",
			"Assign it with caml_modify_generational_global_root, and call caml_remove_generational_global_root before its memory goes."
	}
	return "C code registered a root that was not set, or is at an address that does not last: in a stack frame, a block, or memory since freed.",
		"Keep it in static or malloc'ed memory, set it to a value before caml_register_global_root, and call caml_remove_global_root before that memory goes."
}

// describeStale explains a pointer to heap space where no block starts.
func (c *checker) describeStale(out *verify.Finding, f fault) {
	to := f.word.Addr()
	out.Cause, out.Fix = causeUnrooted, fixUnrooted
	young := f.target.Region.Kind == gcheap.MinorRegion
	switch f.target.State {
	case gcheap.Allocated:
		if b, err := c.reader.Block(f.target.Block); err == nil {
			out.Evidence = append(out.Evidence, fmt.Sprintf("it is at offset %d of %s", int64(to-b.Addr), c.identify(b)))
		}
		out.Evidence = append(out.Evidence, "read as a header, the word before it is "+c.describeHeader(to))
		if !young {
			out.Cause = "C code stored the address of a field or of a byte as a value, or kept a value while its block was freed."
			out.Fix = "Store the block and an offset apart. " + fixUnrooted
		}
	case gcheap.StaleYoung:
		if moved := c.word(to); c.word(to-wordSize) == 0 && c.starts.has(moved) {
			b, _ := c.reader.Block(moved)
			out.Evidence = append(out.Evidence, "a minor collection moved the block that was there, which is now "+c.identify(b))
		} else if b, err := c.reader.Block(to); err == nil && b.Wosize() > 0 {
			out.Evidence = append(out.Evidence, "what was left there, and no collection knew of, holds "+c.contents(b))
		}
	}
	if young && c.remembered != nil && f.root == nil && !c.isYoung(f.block.Addr) && !c.isRemembered(f.slot) {
		out.Evidence = append(out.Evidence, "the field is in an old block, and not in the remembered set")
		out.Cause = causeBarrier + " Or else it stored a value that it had not registered."
		out.Fix = fixBarrier + " " + fixUnrooted
	}
}

// The causes and fixes of faults that both a crash and a traced call can show.
const (
	CauseNoLock = "Between caml_release_runtime_system and caml_acquire_runtime_system, another thread owns the heap and the runtime's state."
	FixNoLock   = "Call caml_acquire_runtime_system first, also before raising. Copy what the C code needs before releasing the lock."

	CauseUnregistered = "A thread that C started has no state in the runtime, and does not hold its lock."
	FixUnregistered   = "On that thread call caml_c_thread_register, and then caml_acquire_runtime_system before each use of OCaml. Link the threads library."
)
