package locals

import (
	"maps"
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A matcher finds the machine's values for the terms that no call or allocation has
// tied to one. Both sides get fingerprints, and what has the same one is the same.
// Reads of mutable memory, joins and loops have none until they are found by their shape.
type matcher struct {
	*walker
	sampler *flow.Sampler
	prints  map[*term]*flow.Fingerprint
	loads   map[flow.Fingerprint][]*flow.Value // by address
	found   bool                               // this round has learnt something
}

// maxRounds bounds how long a chain of finds, each needing the last, is followed.
const maxRounds = 24

func (w *walker) identify() {
	m := &matcher{walker: w, found: true}
	immutable := map[flow.Fingerprint]bool{}
	for round := 0; ; round++ {
		m.sampler, m.prints = &flow.Sampler{Immutable: immutable}, map[*term]*flow.Fingerprint{}
		if !m.found || round == maxRounds {
			break
		}
		if now := m.immutableAddresses(); !maps.Equal(now, immutable) {
			immutable = now
			continue
		}
		m.found = false
		m.findReads()
		m.findWrites()
		m.findBases()
		m.findInductions()
		m.findChoices()
	}
	m.addCongruent()
}

// of returns the fingerprint that later code computes with, or nil.
func (m *matcher) of(t *term) *flow.Fingerprint {
	if len(t.values) > 0 {
		return m.sampler.Of(t.values[0])
	}
	return m.structural(t)
}

// structural returns the fingerprint that follows from what t is made of, or nil.
func (m *matcher) structural(t *term) *flow.Fingerprint {
	if p, ok := m.prints[t]; ok {
		return p
	}
	m.prints[t] = nil // a fallback may lead back here
	var p *flow.Fingerprint
	switch {
	case t.kind == constant:
		p = flow.Constant(uint64(t.n))
	case t.kind == operation:
		// One that is the same on all the samples need not be so on every input.
		p = flow.Apply(t.op, m.of(t.args[0]), m.of(t.args[1]))
		if p != nil && p.IsConstant() && !m.of(t.args[0]).IsConstant() {
			p = nil
		}
	case t.kind == load && t.isFloat:
		p = flow.LoadedFloat(m.of(t.args[0]))
	case t.kind == load:
		p = flow.Loaded(m.of(t.args[0]), t.n)
	}
	if p == nil && t.fallback != nil {
		p = m.of(t.fallback)
	}
	m.prints[t] = p
	return p
}

// is reports whether the machine's value v is known to be t.
func (m *matcher) is(t *term, v *flow.Value) bool {
	want := *m.sampler.Of(v)
	isWanted := func(v *flow.Value) bool { return *m.sampler.Of(v) == want }
	if p := m.structural(t); p != nil && *p == want || slices.ContainsFunc(t.values, isWanted) {
		return true
	}
	if b := m.Flow.BlockOf(v); b != nil && b.Tag == int(repr.DoubleTag) && t.unboxed != nil && b.Fields[0] != nil {
		return m.is(t.unboxed, b.Fields[0])
	}
	return t.kind == unknown && t.fallback != nil && m.is(t.fallback, v)
}

func (m *matcher) learn(t *term, v *flow.Value) { m.found = t.equals(v) || m.found }

// immutableAddresses returns where the source says that every load reads the same.
func (m *matcher) immutableAddresses() map[flow.Fingerprint]bool {
	addresses := map[flow.Fingerprint]bool{}
	for _, t := range m.all {
		if t.kind == load && m.of(t.args[0]) != nil {
			addresses[*m.of(t.args[0])] = true
		}
		if t.kind == static && len(t.values) > 0 { // a global is a field of a module, or of one within that
			for v := t.values[0]; v.Op == flow.Load; v, _ = v.Args[0].Offset() {
				addresses[*m.sampler.Of(v.Args[0])] = true
			}
		}
	}
	// Two constructors of one type may differ in what they let change.
	for _, t := range m.all {
		if t.kind == variable && m.of(t.args[0]) != nil {
			delete(addresses, *m.of(t.args[0]))
		}
	}
	return addresses
}

// addCongruent gives each term all the values that have its fingerprint.
func (m *matcher) addCongruent() {
	congruent := map[flow.Fingerprint][]*flow.Value{}
	for _, v := range m.Flow.Values {
		if v.Op != flow.Const {
			congruent[*m.sampler.Of(v)] = append(congruent[*m.sampler.Of(v)], v)
		}
	}
	more := make([][]*flow.Value, len(m.all))
	for i, t := range m.all {
		if p := m.structural(t); p != nil {
			more[i] = slices.Clone(congruent[*p])
		}
		for _, v := range t.values {
			more[i] = append(more[i], congruent[*m.sampler.Of(v)]...)
		}
	}
	for i, t := range m.all {
		for _, v := range more[i] {
			t.equals(v)
		}
	}
}

// base returns an address as the sum of a term and a constant.
func (t *term) base() (base *term, offset int64) {
	if t.kind == operation && t.op == flow.Add && t.args[1].kind == constant {
		return t.args[0], t.args[1].n
	}
	return t, 0
}

// baseOf returns the value to which an address adds offset, or nil.
func baseOf(address *flow.Value, offset int64) *flow.Value {
	base, actual := address.Offset()
	switch {
	case actual != offset || base.Op == flow.Const || base.Op == flow.Heap:
		return nil
	case base.Op.IsArithmetic(): // an element of an array
		return nil
	}
	return base
}

// findBases learns a block from a load that is known to be of one of its fields.
func (m *matcher) findBases() {
	for _, t := range m.all {
		if t.kind != load && t.kind != variable || len(t.values) == 0 || t.values[0].Op != t.op {
			continue
		}
		if base, offset := t.args[0].base(); base.kind != operation && len(base.values) == 0 && m.of(base) == nil {
			m.learn(base, baseOf(t.values[0].Args[0], offset))
		}
	}
}

// findReads finds the load for each read of mutable memory. With DWARF, that is the one
// at its position. Without, there must be just one of each for the address.
func (m *matcher) findReads() {
	m.loads = map[flow.Fingerprint][]*flow.Value{}
	atRow := map[lineColumn][]*flow.Value{}
	for _, v := range m.Flow.Values {
		if v.Op != flow.Load && v.Op != flow.LoadFloat {
			continue
		}
		address := *m.sampler.Of(v.Args[0])
		m.loads[address] = append(m.loads[address], v)
		if r, ok := m.rowAt(v.PC); ok {
			atRow[r.start()] = append(atRow[r.start()], v)
		}
	}
	reads := map[flow.Fingerprint]map[*read]bool{}
	for _, t := range m.all {
		if t.kind == variable && m.of(t.args[0]) != nil {
			address := *m.of(t.args[0])
			if reads[address] == nil {
				reads[address] = map[*read]bool{}
			}
			reads[address][t.read] = true
		}
	}
	for _, t := range m.all {
		if t.kind != variable || len(t.values) > 0 {
			continue
		}
		candidates, address := atRow[startOf(t.read.span)], m.of(t.args[0])
		base, offset := t.args[0].base()
		fits := func(v *flow.Value) bool { return *m.sampler.Of(v.Args[0]) == *address }
		switch {
		case address == nil:
			isNamed := (base.kind == static || base.kind == unknown) && len(base.values) == 0 && t.read.call.caller == nil
			fits = func(v *flow.Value) bool { return isNamed && baseOf(v.Args[0], offset) != nil }
		case len(m.rows) == 0 && len(reads[*address]) == 1:
			candidates = m.loads[*address]
		case t.read.call.caller != nil && len(reads[*address]) > 1: // it may be another copy's
			continue
		}
		v := only(candidates, func(v *flow.Value) bool { return v.Op == t.op && v.N == t.n && fits(v) })
		m.learn(t, v)
		if v != nil && address == nil {
			m.learn(base, baseOf(v.Args[0], offset))
		}
	}
}

// only returns the one element that passes a test. If there are none or several, it returns the zero value.
func only[T comparable](list []T, test func(T) bool) (found T) {
	var none T
	for _, element := range list {
		switch {
		case element == found || !test(element):
		case found != none:
			return none
		default:
			found = element
		}
	}
	return found
}

// findWrites learns the value of each assignment from its store, as findReads does.
func (m *matcher) findWrites() {
	stores := map[flow.Fingerprint][]*flow.Store{}
	for _, s := range m.stores() {
		address := *m.sampler.Of(s.Address)
		stores[address] = append(stores[address], s)
	}
	writes := map[flow.Fingerprint]int{}
	for _, w := range m.writes {
		if address := m.of(w.address); address != nil {
			writes[*address]++
		}
	}
	for _, w := range m.writes {
		address := m.of(w.address)
		if address == nil {
			continue
		}
		s := only(stores[*address], func(s *flow.Store) bool {
			if r, ok := m.rowNear(s.PC); len(m.rows) > 0 && (w.call.caller == nil || writes[*address] == 1) {
				return ok && r.start() == startOf(w.span)
			}
			return writes[*address] == 1 && len(stores[*address]) == 1
		})
		switch {
		case s == nil:
		case s.IsFloat:
			m.learn(m.unbox(w.value), s.Value)
		default:
			m.found = m.passed(w.value, s.Value) || m.found
		}
	}
}

// stores returns the function's stores of whole words, with those that it leaves to the runtime.
func (w *walker) stores() (all []*flow.Store) {
	for i := range w.Flow.Stores {
		if w.Flow.Stores[i].Size == repr.WordSize {
			all = append(all, &w.Flow.Stores[i])
		}
	}
	for _, c := range w.Flow.Calls {
		state := w.Flow.Before(c.PC)
		if address := state.At(w.cRegisters[0]); address != nil && w.calleeName(c.Target) == "caml_modify" {
			all = append(all, &flow.Store{PC: c.PC, Address: address, Value: state.At(w.cRegisters[1])})
		}
	}
	return all
}
