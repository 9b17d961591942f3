package lua

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/malloc"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/decode/verify"
)

// stackOverrun is the finding for a C function that has pushed more than it had room for.
const stackOverrun verify.Kind = "stack-overrun"

type checker struct {
	lang.Checks
	*vm
	allocated []core.Addr // every object, in order
	chunks    func() *malloc.Heap
}

func (r runtime) Verify(ctx context.Context) (verify.Report, error) {
	reachable, err := r.Heap(ctx)
	if err != nil {
		return verify.Report{}, err
	}
	c := &checker{Checks: lang.Checks{Proc: r.vm.proc, Reachable: reachable}, vm: r.vm}
	c.chunks = sync.OnceValue(func() *malloc.Heap {
		chunks, err := malloc.Walk(ctx, c.proc, nil)
		if err != nil {
			c.Skipped = append(c.Skipped, "pointers to strings that have been collected, since "+err.Error())
		}
		return chunks
	})
	for _, t := range c.allThreads(true) {
		c.checkRoom(t)
	}
	if !c.listObjects() {
		c.Skipped = append(c.Skipped, "pointers, since the objects cannot be listed")
		return c.Report(), ctx.Err()
	}
	c.checkKeptStrings()
	err = c.Pointers(ctx, c.isAllocated, "C code wrote past a stack or a userdata, or used one state from two threads at once.")
	return c.Report(), err
}

// listObjects reports whether the lists are whole.
func (c *checker) listObjects() (whole bool) {
	whole = true
	for _, s := range c.states {
		c.allocated = append(c.allocated, s.main)
	}
	for o, err := range c.objects {
		if err == nil {
			c.allocated = append(c.allocated, o.addr)
			continue
		}
		whole = false
		c.Add(verify.Error, verify.BadHeader, "", o.addr, func(f *verify.Finding) {
			f.Message, f.Cause = err.Error(), "C code wrote past a stack or a userdata, into the next object."
		})
	}
	slices.Sort(c.allocated)
	return whole
}

func (c *checker) isAllocated(addr core.Addr) bool {
	_, found := slices.BinarySearch(c.allocated, addr)
	return found
}

// checkRoom compares what each C function has pushed with the room that it was
// given. The core may borrow a few slots more, so a small excess is only a warning.
func (c *checker) checkRoom(t thread) {
	calls, _ := t.calls() // stack says what is missing
	for i, call := range calls {
		excess := call.end - call.limit
		if !call.isC() || excess <= 0 || t.status() != 0 {
			continue
		}
		severity := verify.Warning
		if excess > extraSlots {
			severity = verify.Error
		}
		name := t.callName(calls, i)
		c.Add(severity, stackOverrun, name, t.slotAddr(call.limit), func(f *verify.Finding) {
			f.Path = name
			f.Message = fmt.Sprintf("the C function %s has %s on its stack, and room for %d",
				name, value.Plural(call.end-call.function-1, "value"), call.limit-call.function-1)
			if past := call.end - t.capacity(); past > 0 {
				f.Evidence = []string{fmt.Sprintf("it has written %s past the end of the whole stack", value.Plural(past*slotSize, "byte"))}
			}
			f.Cause = "A C function is given 20 free slots, and pushing does not make more."
			f.Fix = "Call luaL_checkstack before pushing, or pop in each turn of the loop."
		})
	}
}

// checkKeptStrings looks for the result of lua_tostring, kept after its string has left the stack.
func (c *checker) checkKeptStrings() {
	const cause = "The result of lua_tostring is valid only while its string is on the stack."
	const fix = "Copy the text, or keep the string on the stack, or in the registry with luaL_ref."
	for k := range c.Kept(c.frames(), c.isApplications) {
		addr := core.Addr(k.Value) - stringHeader
		if c.isAllocated(addr) {
			if text := c.text(uint64(addr)); text != nil && !c.IsReachable(addr) {
				c.Unrooted(c.withCall(k), "a pointer to the string "+value.Summary(value.StringFrom(text), 60), false, cause, fix)
			}
		} else if text, ok := c.freedString(addr); ok {
			c.Unrooted(c.withCall(k), "a pointer to what was the string "+value.Summary(value.StringFrom([]byte(text)), 60), true, cause, fix)
		}
	}
}

// withCall adds Lua's name for the call that a native frame belongs to, which stripping leaves.
func (c *checker) withCall(k lang.Kept) lang.Kept {
	nearest := ^core.Addr(0)
	for _, t := range c.allThreads(false) {
		calls, _ := t.calls() // stack says what is missing
		for _, r := range t.runs(calls, c.holders()) {
			if k.Frame != nil && r.native.Thread == k.Frame.Thread && k.Frame.SP < r.native.SP && r.native.SP < nearest {
				nearest, k.Evidence = r.native.SP, []string{"it runs within Lua's call of " + t.callName(calls, r.from)}
			}
		}
	}
	return k
}

// isApplications reports whether a native frame may be the application's. It may
// wherever Lua is linked into the executable.
func (c *checker) isApplications(f *lang.Frame) bool {
	return c.proc.ModuleAt(f.Site()) != c.library || c.library == c.proc.Executable()
}

// freedString returns the text of a string that lay at addr and has been freed.
// Freeing overwrites an object's header, but leaves its text, and the size that
// malloc keeps just before it.
func (c *checker) freedString(addr core.Addr) (string, bool) {
	const longest, alignment, leastChunk = 1 << 20, 16, 32
	if m, mapped := c.proc.MappingAt(addr); addr%alignment != 0 || !mapped || m.File != "" {
		return "", false
	}
	header := c.read(uint64(addr)-8, 4)
	text, err := c.proc.CString(addr+stringHeader, longest)
	if header == nil || err != nil || text == "" || !utf8.ValidString(text) {
		return "", false
	}
	size := max(uint64(8+stringHeader+len(text)+alignment)&^(alignment-1), leastChunk)
	// A chunk that has swallowed its free neighbour is larger than its string was.
	if header[0]&^7 < size || c.chunks() == nil {
		return "", false
	}
	i, found := c.chunks().Index(addr)
	if !found || !c.chunks().Chunk(i).State.Freed() {
		return "", false
	}
	return text, header[0]&^7 == size || header[1+stringLength] == uint64(len(text)) || c.chunks().Chunk(i).Addr == addr
}
