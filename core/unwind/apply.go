package unwind

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/go-delve/delve/pkg/dwarf/op"

	"github.com/camlscope/camlscope/core"
)

// apply follows the rules of r from f to its caller.
func (u *Unwinder) apply(r *row, f *Frame) (Frame, error) {
	cfa, err := u.value(r.cfa, f, nil)
	if err != nil {
		return Frame{}, fmt.Errorf("cannot unwind %v: %w", f.PC, err)
	}
	f.CFA = core.Addr(cfa)
	raRule := r.regs[r.ra]
	switch raRule.kind {
	case ruleUndefined:
		return Frame{}, ErrOutermost
	case ruleSame:
		raRule = rule{kind: ruleRegister, reg: r.ra}
	}
	pushCFA := []byte{byte(op.DW_OP_call_frame_cfa)}
	ra, err := u.value(raRule, f, pushCFA)
	if err != nil {
		return Frame{}, fmt.Errorf("cannot find the caller of %v: %w", f.PC, err)
	}
	if ra == 0 {
		return Frame{}, ErrOutermost
	}
	caller := Frame{PC: core.Addr(ra & u.abi.codeMask), SP: f.CFA, Regs: f.Regs}
	caller.Regs.known &= u.abi.calleeSaved
	caller.Regs.Set(u.abi.sp, cfa)
	for n, rule := range r.regs[:u.abi.regs] {
		if rule.kind == ruleSame || n == r.ra {
			continue
		}
		if v, err := u.value(rule, f, pushCFA); err == nil {
			caller.Regs.Set(n, v)
		} else {
			caller.Regs.known &^= 1 << n
		}
	}
	if sp, ok := caller.Regs.Get(u.abi.sp); ok {
		caller.SP = core.Addr(sp) // longjmp and its like give it a rule of its own
	}
	return caller, nil
}

var errUndefined = errors.New("the call-frame information does not say")

// value evaluates one rule in f. Expressions start with the code in prefix.
func (u *Unwinder) value(r rule, f *Frame, prefix []byte) (uint64, error) {
	switch r.kind {
	case ruleOffset:
		return u.proc.Word(f.CFA.Add(r.offset))
	case ruleValOffset:
		return uint64(f.CFA.Add(r.offset)), nil
	case ruleRegister:
		v, ok := f.Regs.Get(r.reg)
		if !ok {
			return 0, fmt.Errorf("the value of register %d is lost", r.reg)
		}
		return v + uint64(r.offset), nil
	case ruleExpr, ruleValExpr:
		v, err := u.evaluate(append(prefix, r.expr...), f)
		if err != nil || r.kind == ruleValExpr {
			return v, err
		}
		return u.proc.Word(core.Addr(v))
	default:
		return 0, errUndefined
	}
}

// evaluate runs a DWARF expression on the registers of f.
func (u *Unwinder) evaluate(expr []byte, f *Frame) (result uint64, err error) {
	defer func() {
		// The evaluator trusts its input, and a damaged file must not crash us.
		if p := recover(); p != nil {
			err = fmt.Errorf("bad DWARF expression: %v", p)
		}
	}()
	regs := op.DwarfRegisters{CFA: int64(f.CFA), ByteOrder: binary.LittleEndian}
	for n, v := range f.Regs.All() {
		regs.AddReg(uint64(n), &op.DwarfRegister{Uint64Val: v})
	}
	if u.abi.ra >= u.abi.regs { // the column of the return address doubles as the program counter
		regs.AddReg(uint64(u.abi.ra), &op.DwarfRegister{Uint64Val: uint64(f.PC)})
	}
	v, _, err := op.ExecuteStackProgram(regs, expr, 8, func(buf []byte, a uint64) (int, error) {
		data, err := u.proc.Bytes(core.Addr(a), len(buf))
		return copy(buf, data), err
	})
	return uint64(v), err
}
