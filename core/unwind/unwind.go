// Package unwind recovers the native frames of a stopped thread from
// call-frame information. It reads .eh_frame, which survives strip, and only
// the entries that a walk needs.
package unwind

import (
	"errors"
	"fmt"
	"iter"

	"github.com/camlscope/camlscope/core"
)

// ErrOutermost is what [Unwinder.Step] returns for a frame that has no caller.
var ErrOutermost = errors.New("outermost frame")

// A Frame is one activation of a native function.
type Frame struct {
	PC, SP core.Addr
	// CFA is the caller's stack pointer, so the frame occupies [SP, CFA).
	// It is 0 until the frame has been stepped out of.
	CFA core.Addr
	// Interrupted reports that PC is the next instruction to run, as in a
	// thread's top frame or one that took a signal. Otherwise it is a return address.
	Interrupted bool
	// Signal marks the trampoline that a signal handler returns to.
	// Like CFA, it is set by stepping.
	Signal bool
	Regs   Registers
}

// Site returns an address inside the instruction that the frame is executing.
// A return address may already belong to the next line, or the next function.
func (f *Frame) Site() core.Addr {
	if f.Interrupted || f.Signal {
		return f.PC
	}
	return f.PC - 1
}

// Registers holds the general registers whose values are known in a frame,
// by DWARF number. The zero value knows none.
type Registers struct {
	values [numRegs]uint64
	known  uint32
}

const numRegs = 32

// Get returns the value of register n, if it is known.
func (r *Registers) Get(n int) (uint64, bool) {
	if n < 0 || n >= numRegs || r.known&(1<<n) == 0 {
		return 0, false
	}
	return r.values[n], true
}

// Set records the value of register n, which must be below 32.
func (r *Registers) Set(n int, v uint64) {
	r.values[n] = v
	r.known |= 1 << n
}

// All yields the number and value of each known register.
func (r *Registers) All() iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		for n := range numRegs {
			if v, ok := r.Get(n); ok && !yield(n, v) {
				return
			}
		}
	}
}

// An Unwinder walks the stacks of one process. It is safe for concurrent use.
type Unwinder struct {
	proc *core.Process
	abi  abi
	*cache
}

// New returns an Unwinder for p. It reads nothing yet.
func New(p *core.Process) *Unwinder {
	return &Unwinder{proc: p, abi: abiOf(p.Arch()), cache: newCache(p.Modules())}
}

// Top returns the innermost frame of t.
func (u *Unwinder) Top(t core.Thread) Frame {
	f := Frame{PC: t.Regs.PC, SP: t.Regs.SP, Interrupted: true}
	for n, v := range t.Regs.GP[:u.abi.regs] {
		f.Regs.Set(n, v)
	}
	f.Regs.Set(u.abi.sp, uint64(f.SP))
	return f
}

// maxSwitches bounds how often a walk may move down or to another stack, as
// it does out of a signal handler. Every other step moves up, so walks end.
const maxSwitches = 64

// Frames yields the frames of t, innermost first. If the walk cannot reach the
// outermost frame, the last frame comes with the reason.
func (u *Unwinder) Frames(t core.Thread) iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		switches := 0
		for f := u.Top(t); ; {
			caller, err := u.Step(&f)
			if errors.Is(err, ErrOutermost) {
				yield(f, nil)
				return
			}
			if err == nil && caller.SP <= f.SP {
				switches++
				if switches > maxSwitches {
					err = fmt.Errorf("the frames near %v form a loop", f.SP)
				}
			}
			if !yield(f, err) || err != nil {
				return
			}
			f = caller
		}
	}
}

// Step returns the caller of f, and sets f.CFA and f.Signal.
// It does not check that the caller lies further up the same stack.
func (u *Unwinder) Step(f *Frame) (Frame, error) {
	if u.atSigreturn(f.PC) {
		return u.stepSignal(f)
	}
	r, err := u.rowAt(f.Site())
	switch {
	case err == nil:
		return u.apply(r, f)
	case f.Interrupted && u.frameless(f.PC):
		return u.apply(u.abi.entryRow(), f)
	case u.inStart(f.PC):
		return Frame{}, ErrOutermost
	case errors.Is(err, errNoEntry) && u.proc.Arch() == core.AMD64:
		caller, lost := u.stepWithoutCFI(f)
		if !errors.Is(lost, errNoEntry) {
			return caller, lost
		}
	}
	return Frame{}, err
}

// inStart reports whether pc is in the few instructions at the program's entry
// point, which some C libraries leave without call-frame information.
func (u *Unwinder) inStart(pc core.Addr) bool {
	const size = 64
	exe := u.proc.Executable()
	file, err := exe.ELF()
	return err == nil && uint64(pc-exe.Bias)-file.Entry < size
}

// frameless reports whether code at pc can be taken not to have touched the
// stack: a call through a bad pointer, or a linker's stub.
func (u *Unwinder) frameless(pc core.Addr) bool {
	if m, ok := u.proc.MappingAt(pc); !ok || m.Perm&core.Exec == 0 {
		return true
	}
	m := u.proc.ModuleAt(pc)
	if m == nil {
		return false
	}
	for _, name := range []string{".plt", ".plt.sec", ".plt.got"} {
		if data, start, ok := m.Section(name); ok && pc >= start && pc < start.Add(int64(len(data))) {
			return true
		}
	}
	return false
}

// FunctionStart returns where the function that holds pc starts. It needs no
// symbol, so it tells apart the unnamed functions of a stripped file.
func (u *Unwinder) FunctionStart(pc core.Addr) (core.Addr, bool) {
	r, err := u.rowAt(pc)
	if err != nil {
		return 0, false
	}
	return r.function, true
}

// rowAt returns the unwinding rules in force at pc.
func (u *Unwinder) rowAt(pc core.Addr) (*row, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if r, ok := u.rows[pc]; ok {
		return r, nil
	}
	m := u.proc.ModuleAt(pc)
	if m == nil {
		return nil, fmt.Errorf("%v is not in the code of any file", pc)
	}
	if u.tables[m] == nil {
		u.tables[m] = newTable(m)
	}
	r, err := u.tables[m].rowAt(pc)
	if err != nil {
		return nil, fmt.Errorf("cannot unwind %v in %s: %w", pc, m.Path, err)
	}
	if len(u.rows) == maxRows {
		clear(u.rows)
	}
	u.rows[pc] = r
	return r, nil
}
