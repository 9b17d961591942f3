package unwind

import (
	"errors"
	"fmt"

	"github.com/camlscope/camlscope/core"
)

type ruleKind uint8

const (
	ruleSame      ruleKind = iota // not touched by this function
	ruleUndefined                 // lost
	ruleOffset                    // stored at CFA+offset
	ruleValOffset                 // equal to CFA+offset
	ruleRegister                  // equal to reg+offset
	ruleExpr                      // stored at the address that expr gives
	ruleValExpr                   // equal to what expr gives
)

// A rule says how to recover one of the caller's registers.
type rule struct {
	kind   ruleKind
	reg    int
	offset int64
	expr   []byte
}

// A row holds the rules in force at one instruction.
type row struct {
	cfa  rule
	regs [numRegs]rule
	ra   int

	function core.Addr // where the entry's code starts
}

// Call-frame instructions (DW_CFA_*). The first three keep an operand in their low six bits.
const (
	cfaAdvance = 0x40
	cfaOffset  = 0x80
	cfaRestore = 0xc0

	cfaNop              = 0x00
	cfaSetLoc           = 0x01
	cfaAdvance1         = 0x02
	cfaAdvance2         = 0x03
	cfaAdvance4         = 0x04
	cfaOffsetExtended   = 0x05
	cfaRestoreExtended  = 0x06
	cfaUndefined        = 0x07
	cfaSameValue        = 0x08
	cfaRegister         = 0x09
	cfaRememberState    = 0x0a
	cfaRestoreState     = 0x0b
	cfaDefCFA           = 0x0c
	cfaDefCFARegister   = 0x0d
	cfaDefCFAOffset     = 0x0e
	cfaDefCFAExpression = 0x0f
	cfaExpression       = 0x10
	cfaOffsetSigned     = 0x11
	cfaDefCFASigned     = 0x12
	cfaDefOffsetSigned  = 0x13
	cfaValOffset        = 0x14
	cfaValOffsetSigned  = 0x15
	cfaValExpression    = 0x16
	cfaNegateRAState    = 0x2d
	cfaArgsSize         = 0x2e
)

// maxRemembered bounds the memory that a damaged program can ask for.
const maxRemembered = 64

// A machine runs call-frame instructions.
type machine struct {
	cursor
	cie        *cie
	loc        core.Addr
	row        row
	initial    row
	remembered []row
}

// rowAt runs the entry's instructions as far as pc.
func (f *fde) rowAt(pc core.Addr) (*row, error) {
	m := machine{cie: &f.cie, loc: f.start, row: row{ra: int(f.ra), function: f.start}}
	for _, m.cursor = range []cursor{f.cie.program, f.program} {
		m.initial = m.row
		for len(m.data) > 0 && m.loc <= pc {
			m.step()
		}
		if m.err != nil {
			return nil, m.err
		}
	}
	r := m.row
	return &r, nil
}

func (m *machine) step() {
	op := m.byte()
	switch operand := uint64(op & 0x3f); op & 0xc0 {
	case cfaAdvance:
		m.advance(operand)
	case cfaOffset:
		m.set(operand, rule{kind: ruleOffset, offset: m.scaled()})
	case cfaRestore:
		m.restore(operand)
	default:
		if !m.control(op) && !m.defineCFA(op) {
			m.defineRegister(op)
		}
	}
}

func (m *machine) control(op byte) bool {
	switch op {
	case cfaNop, cfaNegateRAState: // return addresses are always masked
	case cfaArgsSize:
		m.uleb()
	case cfaSetLoc:
		m.loc = m.pointer(m.cie.encoding)
	case cfaAdvance1, cfaAdvance2, cfaAdvance4:
		m.advance(m.uint(1 << (op - cfaAdvance1)))
	case cfaRememberState:
		m.remembered = append(m.remembered, m.row)
		if len(m.remembered) > maxRemembered {
			m.fail(errors.New("too many remembered call-frame states"))
		}
	case cfaRestoreState:
		last := len(m.remembered) - 1
		if last < 0 {
			m.fail(errors.New("no call-frame state to restore"))
			break
		}
		m.row, m.remembered = m.remembered[last], m.remembered[:last]
	default:
		return false
	}
	return true
}

func (m *machine) defineCFA(op byte) bool {
	cfa := &m.row.cfa
	switch op {
	case cfaDefCFA:
		*cfa = rule{kind: ruleRegister, reg: int(m.uleb()), offset: int64(m.uleb())}
	case cfaDefCFASigned:
		*cfa = rule{kind: ruleRegister, reg: int(m.uleb()), offset: m.scaledSigned()}
	case cfaDefCFARegister:
		cfa.kind, cfa.reg = ruleRegister, int(m.uleb())
	case cfaDefCFAOffset:
		cfa.offset = int64(m.uleb())
	case cfaDefOffsetSigned:
		cfa.offset = m.scaledSigned()
	case cfaDefCFAExpression:
		cfa.kind, cfa.expr = ruleValExpr, m.block().data
	default:
		return false
	}
	return true
}

func (m *machine) defineRegister(op byte) {
	switch reg := m.uleb(); op {
	case cfaRestoreExtended:
		m.restore(reg)
	case cfaUndefined:
		m.set(reg, rule{kind: ruleUndefined})
	case cfaSameValue:
		m.set(reg, rule{kind: ruleSame})
	case cfaRegister:
		m.set(reg, rule{kind: ruleRegister, reg: int(m.uleb())})
	case cfaOffsetExtended:
		m.set(reg, rule{kind: ruleOffset, offset: m.scaled()})
	case cfaOffsetSigned:
		m.set(reg, rule{kind: ruleOffset, offset: m.scaledSigned()})
	case cfaValOffset:
		m.set(reg, rule{kind: ruleValOffset, offset: m.scaled()})
	case cfaValOffsetSigned:
		m.set(reg, rule{kind: ruleValOffset, offset: m.scaledSigned()})
	case cfaExpression:
		m.set(reg, rule{kind: ruleExpr, expr: m.block().data})
	case cfaValExpression:
		m.set(reg, rule{kind: ruleValExpr, expr: m.block().data})
	default:
		m.fail(fmt.Errorf("unknown call-frame instruction %#x", op))
	}
}

func (m *machine) advance(delta uint64) { m.loc += core.Addr(delta * m.cie.codeAlign) }
func (m *machine) scaled() int64        { return int64(m.uleb()) * m.cie.dataAlign }
func (m *machine) scaledSigned() int64  { return m.sleb() * m.cie.dataAlign }

// set drops the rules of vector registers, which no unwinding depends on.
func (m *machine) set(reg uint64, r rule) {
	if reg < numRegs {
		m.row.regs[reg] = r
	}
}

func (m *machine) restore(reg uint64) {
	if reg < numRegs {
		m.row.regs[reg] = m.initial.regs[reg]
	}
}
