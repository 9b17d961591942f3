// Package query is the one grammar of expressions and conditions.
//
// An [Expr] names a value in a target. A runtime finds its base, and [Follow]
// takes its steps through any runtime's values. A [Condition] compares such
// values with each other and with patterns, and [Condition.Check] refuses one
// that their types show can never hold.
package query

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
)

// An Expr is a base followed by steps. The base is a number, a register or a
// name, plus an offset, behind any number of stars: *($rsp+8).(1).name.
type Expr struct {
	Number   uint64
	Register string   // without the $
	Names    []string // a dotted name, which may run on into record fields
	Offset   int64
	Derefs   int
	Steps    []Step
}

// Self is the name of the value that a filter is testing. An expression that
// starts with a dot starts from it.
const Self = "it"

// A StepKind is one of the ways to get from a value to another.
type StepKind uint8

// The kinds of step.
const (
	Field    StepKind = iota // .name if Name is set, and else .(Index)
	Element                  // .[Index]
	Key                      // .{Key}
	Cast                     // (E : Type)
	Contents                 // !E
)

// A Step leads from a value to a part of it, or to the same value at another type.
type Step struct {
	Kind  StepKind
	Index int
	Name  string
	Type  string
	Key   value.Value // set by Resolve

	term *term // what is between the brackets, unless that is a plain number
}

func (s Step) String() string {
	inside := strconv.Itoa(s.Index)
	if s.term != nil {
		inside = s.term.text
	}
	switch {
	case s.Kind == Element:
		return ".[" + inside + "]"
	case s.Kind == Key:
		return ".{" + inside + "}"
	case s.Kind == Cast:
		return " : " + s.Type
	case s.Kind == Contents:
		return ".contents"
	case s.Name != "":
		return "." + s.Name
	}
	return ".(" + inside + ")"
}

// An Eval gives the value of an expression such as order.count.
type Eval func(expr string) (value.Value, error)

// Resolve works out the key or the index of a step. Eval gives the values that
// it names, as in table.{user.id}, and may be nil.
func (s Step) Resolve(eval Eval) (Step, error) {
	if s.term == nil {
		return s, nil
	}
	v, err := s.term.eval(eval)
	if s.Kind == Key || err != nil {
		s.Key = v
		return s, err
	}
	n, fits := v.Int64()
	if v.Form != value.IntegerForm || !fits || n < 0 {
		return s, fmt.Errorf("in %v, the index is %s; it must be an integer, 0 or more", s, brief(v))
	}
	s.Index = int(n)
	return s, nil
}

// NameSteps returns the steps that select the given fields in turn.
func NameSteps(names []string) []Step {
	steps := make([]Step, len(names))
	for i, name := range names {
		steps[i].Name = name
	}
	return steps
}

// Base evaluates the base of e, with word standing for its name if it has one.
// Registers are those of the thread with the given id, or of the first for 0.
func (e Expr) Base(p *core.Process, thread int, word uint64) (uint64, error) {
	var err error
	switch {
	case e.Register != "":
		word, err = register(p, thread, e.Register)
	case e.Names == nil:
		word = e.Number
	}
	word += uint64(e.Offset)
	for i := 0; i < e.Derefs && err == nil; i++ {
		word, err = p.Word(core.Addr(word))
	}
	return word, err
}

func register(p *core.Process, thread int, name string) (uint64, error) {
	var ids []string
	for _, t := range p.Threads() {
		if thread != 0 && t.ID != thread {
			ids = append(ids, strconv.Itoa(t.ID))
			continue
		}
		switch number, ok := p.Arch().Register(strings.ToLower(name)); {
		case ok:
			return t.Regs.GP[number], nil
		case name == "pc":
			return uint64(t.Regs.PC), nil
		case name == "sp":
			return uint64(t.Regs.SP), nil
		}
		return 0, fmt.Errorf("%v has no general register $%s", p.Arch(), name)
	}
	return 0, fmt.Errorf("no thread has the id %d; the target's threads are [%s]", thread, strings.Join(ids, " "))
}
