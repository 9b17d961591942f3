package server

import (
	"encoding/binary"
	"strconv"

	"github.com/go-delve/delve/pkg/proc"

	"github.com/camlscope/camlscope/core"
)

// A Filter decides whether a thread's hit of the breakpoint called Planted is worth a
// stop. It runs within Delve's loop, where that saves the cost of a stop and several
// requests. It must make no request itself.
type Filter func(hit Hit) (stop bool)

// A Hit is the process as a Filter sees it.
type Hit struct {
	Thread int
	PC     core.Addr

	target *proc.Target
}

// SetFilter takes effect when the breakpoint is next planted. It is for a client within this process.
func (s *Server) SetFilter(f Filter) { s.filter = f }

func (s *Server) attachFilter(id int) {
	if s.filter == nil {
		return
	}
	group, unlock := s.debugger.LockTargetGroup()
	defer unlock()
	for _, b := range group.Selected.Breakpoints().M {
		if user := b.UserBreaklet(); user != nil && user.LogicalID == id {
			user.SetCallback(func(th proc.Thread, target *proc.Target) (bool, error) {
				return s.filter(Hit{th.ThreadID(), core.Addr(b.Addr), target}), nil
			})
		}
	}
}

// Threads returns the general registers of every thread.
func (h Hit) Threads() ([]core.Thread, error) {
	var threads []core.Thread
	for _, th := range h.target.ThreadList() {
		regs, err := th.Registers()
		if err != nil {
			return nil, err
		}
		t := core.Thread{ID: th.ThreadID(), Regs: core.Regs{PC: core.Addr(regs.PC()), SP: core.Addr(regs.SP()), TLS: core.Addr(regs.TLS())}}
		numbered := th.BinInfo().Arch.RegistersToDwarfRegisters(0, regs)
		for n := range min(len(t.Regs.GP), numbered.CurrentSize()) {
			if r := numbered.Reg(uint64(n)); r != nil {
				t.Regs.GP[n] = r.Uint64Val
			}
		}
		threads = append(threads, t)
	}
	return threads, nil
}

// Float returns the low bits of xmm register n of a thread.
func (h Hit) Float(thread, n int) (uint64, bool) {
	th, ok := h.target.FindThread(thread)
	if !ok {
		return 0, false
	}
	regs, err := th.Registers()
	if err != nil {
		return 0, false
	}
	all, _ := regs.Slice(true) // then it is not among them
	for _, r := range all {
		if r.Name == "XMM"+strconv.Itoa(n) && len(r.Reg.Bytes) >= 8 {
			return binary.LittleEndian.Uint64(r.Reg.Bytes), true
		}
	}
	return 0, false
}
