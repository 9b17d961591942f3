package typing

import "github.com/camlscope/camlscope/core"

// An openFrame is a frame with variables to solve.
type openFrame struct {
	scheme *scheme
	first  int // in slots
}

func (s *solver) typeFibers() {
	for i := 0; i < len(s.fibers) && s.ctx.Err() == nil; i++ {
		s.Stacks.Fiber(s.fibers[i], s.addStackFrame)
	}
}

func (s *solver) addStackFrame(f *Frame, values []uint64) {
	sc := s.schemes[f]
	if sc == nil {
		sc = newScheme(nil, f.Types, nil, linking(nil, f.Types))
		s.schemes[f] = sc
	}
	if f.Missing != "" {
		for _, w := range values {
			s.addGap(core.Addr(w), f.Missing)
		}
	}
	s.addFrame(sc, values)
}

// addFrame types the slots of a frame, or the instance variables of an object.
func (s *solver) addFrame(sc *scheme, values []uint64) {
	s.spread(s.instance(sc, 0), values, noReferrer)
	s.propagate()
	if len(sc.variables) > 0 && len(values) == len(sc.fields) {
		s.frames, s.slots = append(s.frames, openFrame{sc, len(s.slots)}), append(s.slots, values...)
	}
}

func (s *solver) solveFrame(f openFrame) bool {
	values := s.slots[f.first : f.first+len(f.scheme.fields)]
	in := s.instance(f.scheme, s.learn(f.scheme, 0, values))
	s.refine(in, values, noReferrer)
	return in.complete
}
