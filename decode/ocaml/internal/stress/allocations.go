package stress

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/check"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/verify"
)

// An unfilledBlock has fields that its allocator left unset.
type unfilledBlock struct {
	addr      core.Addr
	unset     []bool
	stored    bool // in another block
	allocator string
	site      core.Addr
}

func (tr *trace) noteAllocation(block core.Addr, call *outgoing) {
	const largest = 1 << 12 // a loop over more is not traced to its end
	header := tr.heap.header(block)
	if !tr.heap.isYoung(block) {
		tr.major = append(tr.major, block)
	}
	if header.Tag() == repr.StringTag && (call.effect&leavesUnset != 0 || call.callee == "caml_alloc") {
		tr.rawStrings = true
	}
	if call.effect&leavesUnset != 0 && header.Tag() < repr.ClosureTag && header.Wosize() <= largest {
		unset := slices.Repeat([]bool{true}, header.Wosize())
		tr.unfilled = append(tr.unfilled, &unfilledBlock{addr: block, unset: unset, allocator: call.callee, site: tr.step.inst.PC})
	}
}

func (tr *trace) fill(a core.Addr, size int) {
	for _, b := range tr.unfilled {
		for at := a; at < a+core.Addr(size); at += wordSize {
			if i := (at - b.addr) / wordSize; i < core.Addr(len(b.unset)) {
				b.unset[i] = false
			}
		}
	}
}

func (tr *trace) noteStored(word core.Addr) {
	for _, b := range tr.unfilled {
		b.stored = b.stored || b.addr == word
	}
}

// checkFilled reports whether every field is set in the new blocks that the collector could reach from here on.
func (tr *trace) checkFilled(reachable func(block core.Addr) bool, when string) bool {
	filled := true
	for _, b := range tr.unfilled {
		if field := slices.Index(b.unset, true); field >= 0 && (b.stored || reachable(b.addr)) {
			tr.report(verify.Unfilled, b.addr, func(w *findingWriter) { w.unfilled(b, field, when) })
			filled = false
		}
	}
	tr.unfilled = nil
	return filled
}

// checkResult compares a stub's result with the type in its declaration. It looks
// only into blocks that the call made: OCaml code is free with Obj.magic.
func (tr *trace) checkResult(word core.Addr) {
	if tr.stub == nil {
		return
	}
	youngPtr := tr.heap.field(release.YoungPtr)
	made := func(a core.Addr) bool {
		return a == word && tr.collected != nil || slices.Contains(tr.major, a) || !tr.calledBack && youngPtr < a && a < tr.youngStart
	}
	comparer := check.Comparer{Reader: tr.heap.reader(), BoxesFloatArrays: tr.layout.boxesFloats, Enter: made}
	var mismatch check.Mismatch
	declared := tr.declarations(tr.t, tr.stub)
	for _, external := range declared {
		found, bad := comparer.Contradiction(repr.Word(word), external.Result)
		if !bad {
			return
		}
		mismatch = found
	}
	if len(declared) > 0 {
		tr.report(verify.TypeMismatch, word, func(w *findingWriter) { w.wrongResult(declared[len(declared)-1], mismatch) })
	}
}
