package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/decode/verify"
)

const (
	causeWrongType = "Obj.magic, Marshal or a C stub gave a value a type that it does not have."
	fixWrongType   = fixCast + " Compare each stub's result with its external declaration."
)

// checkFrames compares the variables of the innermost OCaml frames with their
// types. The faults are those that the sweep has reported.
func (c *crash) checkFrames(faults []fault) {
	const mostFrames = 8
	frames := slices.DeleteFunc(slices.Clone(c.frames), func(f threads.Frame) bool { return f.Kind != code.OCaml })
	explained := slices.ContainsFunc(faults, func(f fault) bool { return f.severity == verify.Error })
	if c.activity.minorGC || c.Locals == nil {
		return
	}
	for i := range min(len(frames), mostFrames) {
		explained = c.checkVariables(&frames[i], faults) || explained
	}
	if !explained {
		c.checkIntegerRead()
	}
}

// checkVariables reports whether it has found the value that the thread crashed on.
func (c *crash) checkVariables(f *threads.Frame, faults []fault) (found bool) {
	frame := c.Locals.Frame(f)
	if frame == nil {
		return false
	}
	comparer := Comparer{
		Reader: c.reader, BoxesFloatArrays: c.Runtime.BoxesFloatArrays(),
		Enter: func(core.Addr) bool { return true },
		Excuse: func(m Mismatch) bool {
			reported := slices.ContainsFunc(faults, func(f fault) bool { return f.word == m.Word && f.word != 0 })
			return reported || !c.faultedAt(m.Word.Addr()) && c.isIdiom(m)
		},
	}
	locations := c.Runtime.Locations(f)
	where := locations[len(locations)-1].String()
	for _, scope := range frame.Scopes() {
		for _, v := range scope.Variables {
			content, held := frame.Value(v)
			if !held || content.IsFloat || v.IsRef || v.Name == "" {
				continue
			}
			m, bad := comparer.Contradiction(content.Word, v.Type())
			if !bad {
				continue
			}
			severity := verify.Warning
			if c.faultedAt(m.Word.Addr()) || m.Slot == 0 && f.Interrupted {
				severity, found = verify.Error, true
			}
			c.groups.Add(severity, verify.TypeMismatch, m.Word.Addr().String(), cmp.Or(m.Slot, f.SP), func(out *verify.Finding) {
				out.Path = v.Name + m.Path + " in " + locations[len(locations)-1].Name()
				out.Message = fmt.Sprintf("in the frame of %s on the crashing thread, %s%s has the type %v, but is %s", where, v.Name, m.Path, m.Type, m.Found)
				out.Cause, out.Fix = causeWrongType, fixWrongType
				c.explainOverread(out, m.Word, 0)
			})
		}
	}
	return found
}

// isIdiom reports whether sound code makes such a mismatch on purpose: a dummy
// in an unset field or an array's spare room, or a record with more fields.
func (c *crash) isIdiom(m Mismatch) bool {
	if m.Word.IsInt() {
		return m.Word == repr.Unit || m.InArray
	}
	b, err := c.reader.Block(m.Word.Addr())
	fields := len(m.Type.Layout().Fields)
	return err == nil && b.Tag() == 0 && 0 < fields && fields < b.Wosize()
}

// checkIntegerRead needs no types: OCaml code that faults beside a small odd
// word in a register has taken an integer for a block.
func (c *crash) checkIntegerRead() {
	const smallest, largest = -1 << 32, 1 << 32
	if len(c.frames) == 0 || c.frames[0].Kind != code.OCaml || !c.thread.Signal.Fault {
		return
	}
	for _, w := range c.thread.Regs.GP {
		offset := c.thread.Signal.Addr - core.Addr(w)
		if word := repr.Word(w); word.IsInt() && smallest < word.Int() && word.Int() < largest && offset%wordSize == 0 && c.faultedAt(word.Addr()) {
			where := c.Runtime.Locations(&c.frames[0])[0]
			c.groups.Add(verify.Error, verify.TypeMismatch, "", c.thread.Regs.PC, func(out *verify.Finding) {
				out.Path, out.Message = where.Name(), fmt.Sprintf("the crashing frame, %v, has an integer where its type says a block", where)
				out.Cause, out.Fix = causeWrongType, fixWrongType
			})
			return
		}
	}
}

// explainOverread rewords a finding whose bad word is a header, as the word after
// a block is. The holder is the block that now has the word, or 0.
func (c *checker) explainOverread(out *verify.Finding, word repr.Word, holder core.Addr) {
	const mostWords = 256
	header := repr.Header(word)
	if header.Wosize() == 0 || header.Wosize() > mostWords || !c.reader.Possible(header) {
		return
	}
	size := c.overreadSize(header, holder)
	if size == 0 && header.Tag() < repr.ClosureTag && c.hasStubs() { // such a header is too like a small C integer
		return
	}
	out.Evidence = append(out.Evidence, fmt.Sprintf("that word is the header of %s, so it was read from just past the end of the block before that one",
		kindOf(c.reader, repr.Block{Header: header})))
	what := "A block was read at a type with more fields than it has"
	if size != 0 {
		what = fmt.Sprintf("A %s was read as a %s", tupleName(size), tupleName(size+1))
		if size > 2 {
			what += " or more"
		}
	}
	out.Cause, out.Fix = what+": Marshal, input_value and Obj.magic do not check types.", fixCast
}

func tupleName(size int) string {
	switch size {
	case 2:
		return "pair"
	case 3:
		return "triple"
	}
	return "block of " + value.Plural(size, "field")
}

// overreadSize looks in the minor heaps, vacated or not, for a block that this
// header follows or followed, and that shares a field with holder. It returns its size, or 0.
func (c *checker) overreadSize(header repr.Header, holder core.Addr) int {
	const mostFields = 16
	b, err := c.reader.Block(holder)
	if err != nil {
		return 0
	}
	var siblings []core.Addr
	for i := range min(b.Wosize(), mostFields) {
		if w := repr.Word(c.word(b.FieldAddr(i))); !w.IsInt() {
			siblings = append(siblings, w.Addr())
		}
	}
	// A block that a collection has moved has a header of 0, and then the address of its copy.
	current := func(a core.Addr) core.Addr {
		if c.isYoung(a) && c.word(a-wordSize) == 0 {
			return c.word(a)
		}
		return a
	}
	domains, _ := c.Runtime.Domains()
	for _, d := range domains {
		for a := d.YoungStart + mostFields*wordSize + 2*wordSize; a < d.YoungEnd; a += wordSize {
			next := repr.Header(c.word(current(a) - wordSize))
			if next.Tag() != header.Tag() || next.Wosize() != header.Wosize() {
				continue
			}
			for size := 1; size <= mostFields; size++ {
				first := a.Add(-int64(size+1) * wordSize)
				before := repr.Header(c.word(first - wordSize))
				for i := range size {
					if before.Wosize() == size && before.Tag() < repr.ForcingTag && slices.Contains(siblings, current(c.word(first.Add(int64(i)*wordSize)))) {
						return size
					}
				}
			}
		}
	}
	return 0
}
