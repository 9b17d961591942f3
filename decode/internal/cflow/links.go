package cflow

import (
	"slices"

	"github.com/camlscope/camlscope/core"
)

// ReturnsLinked reports whether the function from start to end can return while a
// field, at an offset in some struct, still points into its frame. That is so if
// on some way through its code the last store to the field is of a local's address.
// Conditions are not evaluated, so the way may be one that is never taken.
func ReturnsLinked(p *core.Process, start, end core.Addr, field int64) bool {
	const mostSteps = 1 << 16
	m := machineOf(p)
	code, err := p.Bytes(start, int(end-start))
	if err != nil || !m.mayStoreAt(code, field) {
		return false
	}
	seen := map[linkState]bool{}
	for paths := []linkPath{{linkState{pc: start}, 0}}; len(paths) > 0 && len(seen) < mostSteps; {
		at := paths[len(paths)-1]
		paths = paths[:len(paths)-1]
		if seen[at.linkState] || at.pc < start || at.pc >= end {
			continue
		}
		seen[at.linkState] = true
		inst, ok := m.decode(code[at.pc-start:], at.pc)
		if inst.returns && at.linked {
			return true
		}
		if !ok {
			continue
		}
		at.apply(inst, m.sp, field)
		if inst.target != 0 {
			paths = append(paths, linkPath{linkState{inst.target, at.linked}, at.locals})
		}
		if !inst.last {
			at.pc = at.pc.Add(int64(inst.length))
			paths = append(paths, at)
		}
	}
	return false
}

type linkState struct {
	pc     core.Addr
	linked bool
}

type linkPath struct {
	linkState
	locals uint32 // a bit for each register that holds an address in the frame
}

func (at *linkPath) apply(inst instruction, sp int, field int64) {
	isLocal := func(o operand) bool { return o.register == sp || o.register >= 0 && at.locals>>o.register&1 != 0 }
	loads := inst.copies != nil || slices.ContainsFunc(inst.reads, func(o operand) bool { return o.memory })
	local := !loads && slices.ContainsFunc(inst.reads, isLocal)
	for _, c := range inst.copies {
		at.locals &^= 1 << c.register
	}
	for _, o := range inst.writes {
		switch {
		case o.memory && o.offset == field && !isLocal(o):
			at.linked = local
		case o.memory || o.register < 0:
		case local:
			at.locals |= 1 << o.register
		default:
			at.locals &^= 1 << o.register
		}
	}
}
