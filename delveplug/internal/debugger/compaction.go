package debugger

import (
	"slices"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// A compaction leaves no trace of where a block has gone. So each watch's expression
// is tried just before one, to find a frame in which it leads to the block, and
// evaluated there again just after.
type compaction struct {
	thread int
	back   core.Addr // where the runtime's routine returns
	frames map[*watch]frameID
}

// A frameID names a frame in a way that holds while its callees come and go.
type frameID struct {
	thread   int
	function string
	depth    debuginfo.Depth
}

// compactionPoints returns where the process must stop for the watches to outlast a compaction.
func (d *Debugger) compactionPoints() []uint64 {
	if d.compaction != nil {
		return []uint64{uint64(d.compaction.back)}
	}
	if !slices.ContainsFunc(d.watches(), func(w *watch) bool { return !w.Block.IsStatic }) {
		return nil
	}
	if s, ok := d.stop.Process.Lookup("caml_compact_heap"); ok {
		return []uint64{uint64(s.Addr)}
	}
	return nil
}

// checkCompaction handles a thread that is at one of the compactionPoints.
func (m *runCommand) checkCompaction(th *api.Thread) {
	if c := m.compaction; c != nil {
		if th.ID == c.thread {
			m.compaction = nil
			m.findAgain(c)
		}
		return
	}
	frames := m.physicalFrames(th.ID, 2)
	if len(frames) < 2 {
		return
	}
	m.compaction, m.followed = &compaction{th.ID, frames[1].PC, map[*watch]frameID{}}, nil
	for _, b := range m.breakpoints {
		if b.watch == nil {
			continue
		}
		for at, f := range m.ocamlFrames {
			if field, ok := m.fieldIn(f, b.WatchExpr); ok && field.Addr() == b.watch.Addr() {
				m.compaction.frames[b.watch] = at
				break
			}
		}
	}
}

func (m *runCommand) findAgain(c *compaction) {
	for _, b := range m.breakpoints {
		w := b.watch
		if w == nil || w.Block.IsStatic {
			continue
		}
		w.isLost = true
		for at, f := range m.ocamlFrames {
			if at != c.frames[w] {
				continue
			}
			if field, ok := m.fieldIn(f, b.WatchExpr); ok {
				w.Block, w.isLost = field.Block, false
				w.word, _ = m.stop.Process.Word(w.Addr()) // Field has read it
			}
			break
		}
	}
	m.dropLost(c.thread, "the collector has compacted the heap, and that path no longer leads to the block")
}

// ocamlFrames yields those of every thread.
func (m *runCommand) ocamlFrames(yield func(frameID, debuginfo.Frame) bool) {
	for _, th := range m.state.Threads {
		frames, _ := m.Frames(th.ID, farthest)
		for _, f := range frames {
			if f.Lang == stack.OCaml && !yield(frameID{th.ID, f.Function, f.Depth}, f) {
				return
			}
		}
	}
}

func (m *runCommand) fieldIn(f debuginfo.Frame, expr string) (debuginfo.Field, bool) {
	m.stop.Program.Select(f, nil)
	field, err := m.stop.Program.Field(expr, value.Options{})
	return field, err == nil
}
