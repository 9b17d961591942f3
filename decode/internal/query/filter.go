package query

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/camlscope/camlscope/decode/value"
)

// A Filter tests many values with one condition, in which a name is that of a field
// of the value, and [Self] is the value itself. It is safe for concurrent use, and
// tests one value at a time.
type Filter struct {
	cond  *Condition
	outer Eval
	// parts has the steps for each expression that starts from the value.
	parts map[string][]Step

	mu             sync.Mutex
	constants      map[string]value.Value // of the other expressions
	tested, failed int
	fault          error // the first
}

// NewFilter parses a condition. Outer gives the value of an expression that starts
// with a capital, an address or a register, and is asked once for each.
func NewFilter(text string, outer Eval) (*Filter, error) {
	cond, err := ParseCondition(text)
	if err != nil {
		return nil, err
	}
	f := &Filter{cond: cond, outer: outer, parts: map[string][]Step{}, constants: map[string]value.Value{}}
	for _, text := range cond.Exprs() {
		if _, err := f.prepare(text); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// prepare files an expression under parts or constants, and reports whether it is a part.
func (f *Filter) prepare(text string) (bool, error) {
	if _, known := f.parts[text]; known {
		return true, nil
	}
	if _, known := f.constants[text]; known {
		return false, nil
	}
	e, err := Parse(text)
	if err != nil {
		return false, err
	}
	if names, isPart := fieldNames(e.Names); isPart && e.Derefs == 0 {
		f.parts[text] = append(NameSteps(names), e.Steps...)
		return true, nil
	}
	f.constants[text], err = f.outer(text)
	return false, err
}

// fieldNames returns the fields that a dotted name selects, if it starts from the value being tested.
func fieldNames(names []string) ([]string, bool) {
	if len(names) > 0 && names[0] == Self {
		return names[1:], true
	}
	return names, len(names) > 0 && !isCapitalised(names[0])
}

// Admits reports whether the condition can hold for a value of some type.
func (f *Filter) Admits(t *Type) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.cond.Check(func(names []string) (*Type, []string, error) {
		if fields, isPart := fieldNames(names); isPart {
			return t, fields, nil
		}
		return nil, nil, nil
	})
	f.fault = cmp.Or(f.fault, err)
	return err == nil
}

// Match tests one value. Part follows steps from it, which have been resolved. A value
// that lacks a part, such as an element or another constructor's field, does not match.
func (f *Filter) Match(part func(steps []Step) (value.Value, error)) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	var eval Eval
	eval = func(text string) (value.Value, error) {
		isPart, err := f.prepare(text)
		if !isPart || err != nil {
			return f.constants[text], err
		}
		steps := f.parts[text]
		for i := range steps {
			steps[i], err = steps[i].Resolve(eval)
			if err != nil {
				return value.Value{}, err
			}
		}
		return part(steps)
	}
	holds, err := f.cond.Holds(eval)
	switch {
	case err == nil || errors.Is(err, ErrAbsent):
		f.tested++
	case f.failed == 0:
		f.fault = err
		fallthrough
	default:
		f.failed++
	}
	return holds && err == nil
}

// Outcome returns an error if the condition could be tested on no value that it was tried on, and else a note if it failed on some.
func (f *Filter) Outcome() (note string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.tested == 0 && f.fault != nil:
		return "", fmt.Errorf("the condition %v fits no block: %w", f.cond, f.fault)
	case f.failed > 0:
		return fmt.Sprintf("the condition could not be tested on %s; for one, %v", value.Plural(f.failed, "block"), f.fault), nil
	}
	return "", nil
}
