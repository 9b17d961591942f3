package server

import (
	"errors"
	"slices"

	"github.com/go-delve/delve/pkg/proc"
	"github.com/go-delve/delve/service/api"
)

// A Watchpoint is a word that the processor watches.
type Watchpoint struct {
	Addr uint64
	Kind api.WatchType
}

// DebugRegisters is how many words the processor can watch.
const DebugRegisters = 4

// WatchIn lists all the words that a client wants watched.
type WatchIn struct{ Words []Watchpoint }

// Watch replaces the client's watchpoints, each of which is called Planted. Delve's own
// request takes an expression, and so fails in a program whose DWARF has no types.
func (s *service) Watch(in WatchIn, _ *struct{}) error {
	s.planted = s.planted || len(in.Words) > 0
	return s.server.watch(in.Words)
}

func (s *Server) watch(words []Watchpoint) error {
	const firstID, eightBytes = -100, 8 << 4 // Delve keeps the size above the kind
	group, unlock := s.debugger.LockTargetGroup()
	defer unlock()
	process, held := group.Selected.Process.(proc.ProcessInternal), group.Selected.Breakpoints().M
	var taken [DebugRegisters]bool
	var err error
	for addr, b := range held {
		switch {
		case b.WatchExpr == Planted:
			delete(held, addr)
			err = errors.Join(err, process.EraseBreakpoint(b))
		case b.WatchType != 0:
			taken[b.HWBreakIndex%DebugRegisters] = true
		}
	}
	for _, w := range words {
		free := slices.Index(taken[:], false)
		if free < 0 || held[w.Addr] != nil {
			return errors.New("the processor has no debug register left for it")
		}
		taken[free] = true
		logical := &proc.LogicalBreakpoint{LogicalID: firstID - free, Name: Planted, HitCount: map[int64]uint64{}}
		b := &proc.Breakpoint{
			Addr: w.Addr, WatchExpr: Planted, WatchType: proc.WatchType(w.Kind) | eightBytes, HWBreakIndex: uint8(free),
			Logical: logical, Breaklets: []*proc.Breaklet{{Kind: proc.UserBreakpoint, LogicalID: logical.LogicalID}},
		}
		if err := process.WriteBreakpoint(b); err != nil {
			return err
		}
		held[w.Addr] = b
	}
	return err
}

// IsPlanted reports whether b, which may be nil, is one that a client holds only while the process runs.
func IsPlanted(b *api.Breakpoint) bool { return b != nil && b.Name == Planted }
