package check

import (
	"errors"
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/verify"
)

// Colours with a fixed meaning.
const (
	blue  = 2 // in 4.x, free
	black = 3 // in 5.x, not to be marked
)

// checkBlock tests the form of an allocated block, and then its fields.
func (s *sweeper) checkBlock(g *gcheap.Region, b gcheap.Block, fields []byte) {
	s.blocks++
	first := 0
	if tag := b.Header.Tag(); tag >= repr.ForcingTag {
		if b.Forwarded && (!tag.Scanned() || tag == repr.ClosureTag || s.reader.IsCont(tag)) {
			return
		}
		var kind verify.Kind
		var err error
		first, kind, err = s.firstValue(b, fields)
		if s.Runtime.Lacks(err) {
			return
		}
		if err != nil {
			s.suspect(g, fault{severity: verify.Error, kind: kind, block: b, reason: err.Error()})
			return
		}
		if s.reader.IsCont(tag) {
			s.checkFibers(g, b)
		}
	}
	for i := first; i*wordSize < len(fields); i++ {
		w := wordAt(fields, i)
		if w.IsInt() {
			continue
		}
		slot := b.Addr + core.Addr(i)*wordSize
		if i == 0 && b.Forwarded && b.Header.Wosize() > 1 { // it is safe in the copy
			w, _ = s.reader.Field(repr.Block{Addr: w.Addr(), Header: b.Header}, 0)
		}
		s.starts.fetch(w.Addr())
		next := &s.batch[s.batched]
		next.block, next.slot, next.word = b, slot, w
		s.batched++
		if s.batched == len(s.batch) {
			s.checkBatch(g)
		}
	}
}

// A field is a pointer in a block.
type field struct {
	block gcheap.Block
	slot  core.Addr
	word  repr.Word
}

// checkBatch tests the fields that have been put aside, which are all in g.
func (s *sweeper) checkBatch(g *gcheap.Region) {
	barriers := s.remembered != nil && g.Kind != gcheap.MinorRegion
	for i := range s.batched {
		switch p := &s.batch[i]; {
		case !s.starts.has(p.word.Addr()):
			if f, bad := s.judge(p.slot, p.word); bad {
				f.block = p.block
				s.suspect(g, f)
			}
		case barriers && s.isYoung(p.word.Addr()) && !s.isRemembered(p.slot):
			s.suspect(g, fault{severity: verify.Error, kind: verify.MissingBarrier, block: p.block, slot: p.slot, word: p.word})
		}
	}
	s.batched = 0
}

// checkFibers tests the frames that a continuation holds.
func (s *sweeper) checkFibers(g *gcheap.Region, cont gcheap.Block) {
	// The fibers of a dead continuation may be anything.
	_ = s.Runtime.FiberRoots(cont.Addr, func(slot threads.Slot) bool {
		if !slot.Conservative && !s.starts.has(slot.Value.Addr()) {
			if f, bad := s.judge(slot.Addr, slot.Value); bad {
				f.block = cont
				s.suspect(g, f)
			}
		}
		return true
	})
}

// firstValue checks a block whose tag gives it a form, and returns the index of
// its first field that is a value, or its size if none is.
func (s *sweeper) firstValue(b gcheap.Block, fields []byte) (int, verify.Kind, error) {
	block, tag, size := repr.Block{Addr: b.Addr, Header: b.Header}, b.Header.Tag(), b.Header.Wosize()
	switch {
	case tag == repr.InfixTag || !s.reader.Possible(b.Header):
		return 0, verify.BadHeader, fmt.Errorf("no block has %s and a size of %d", s.reader.TagName(tag), size)
	case tag == repr.StringTag:
		_, err := repr.Padding(wordAt(fields, size-1))
		return size, verify.BadPadding, err
	case tag == repr.CustomTag:
		head := [3]uint64{uint64(tag), uint64(wordAt(fields, 0))}
		return size, verify.BadCustom, s.once(head, func() error { return s.checkCustom(block) })
	case tag == repr.ClosureTag:
		first, err := s.checkClosure(block, fields)
		return first, verify.BadClosure, err
	case !tag.Scanned():
		return size, "", nil
	}
	return 0, "", nil
}

// A cachedTest is the result of testing a closure or a custom block, which its
// header and first two fields decide.
type cachedTest struct {
	head [3]uint64
	err  error
}

// once runs a test unless it has lately run for the same head.
func (s *sweeper) once(head [3]uint64, test func() error) error {
	seen := &s.cachedTests[(head[0]>>10+head[1]/wordSize)%uint64(len(s.cachedTests))]
	if seen.head != head {
		*seen = cachedTest{head, test()}
	}
	return seen.err
}

func (s *sweeper) checkCustom(b repr.Block) error {
	custom, err := s.reader.Custom(b)
	if !s.mapped(custom.Ops) || custom.Ops%wordSize != 0 {
		return fmt.Errorf("its first word, %v, should point to its custom_operations", custom.Ops)
	}
	if state := s.Runtime.Locate(custom.Ops).State; state != gcheap.Outside && state != gcheap.Unknown {
		return fmt.Errorf("its first word, %v, points into OCaml's memory and not to its custom_operations", custom.Ops)
	}
	if s.returned(custom.Ops, true) {
		return fmt.Errorf("its custom_operations at %v were in the frame of a C function that has returned", custom.Ops)
	}
	if code, ok := s.proc.MappingAt(custom.Finaliser); custom.Finaliser != 0 && (!ok || code.Perm&core.Exec == 0) {
		return fmt.Errorf("its custom_operations at %v have the finaliser %v, which is not code", custom.Ops, custom.Finaliser)
	}
	// A library's own operations may do without a name, or its file be absent.
	if s.proc.ModuleAt(custom.Ops) != nil || len(s.proc.Partial()) > 0 {
		return nil
	}
	return err
}

// checkClosure returns where the environment starts.
func (s *sweeper) checkClosure(b repr.Block, fields []byte) (int, error) {
	code := wordAt(fields, 0)
	if code == repr.Unit { // a recursive definition has yet to fill it in
		if !s.reader.AtLeast(4, 12) {
			return b.Wosize(), nil
		}
		return s.reader.EnvStart(b)
	}
	head := [3]uint64{uint64(b.Header) >> 10 << 10, uint64(code)}
	if b.Wosize() > 1 && (s.reader.AtLeast(4, 12) || !s.reader.Bytecode) {
		head[2] = uint64(wordAt(fields, 1))
	}
	if err := s.once(head, func() error {
		if code.IsInt() && s.reader.Bytecode {
			return errors.New("a closure whose code pointer is an integer")
		}
		_, err := s.reader.Closure(b)
		return err
	}); err != nil {
		return 0, err
	}
	return s.reader.EnvStart(b)
}
