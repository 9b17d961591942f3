package query

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/value"
)

// ErrAbsent is matched by the error for a part that other values of the same
// type may have: an index past the end, an unbound key, another constructor's field.
var ErrAbsent = errors.New("absent")

type absentError struct{ error }

func (absentError) Is(target error) bool { return target == ErrAbsent }

// Absentf returns an error that matches [ErrAbsent].
func Absentf(format string, args ...any) error { return absentError{fmt.Errorf(format, args...)} }

// Follow takes steps through the values of any runtime. Eval is as for [Step.Resolve].
//
//   - .name leads to the child with that label or step, or in a map to the data of that string.
//   - .(N) leads to the child with that step, or else to child N.
//   - .[N] leads to element N of a collection, or to byte N of a string.
//   - .{KEY} leads to the data of that key in a map, or to the field of that name in a record.
func Follow(v value.Value, steps []Step, eval Eval) (value.Value, error) {
	for _, step := range steps {
		step, err := step.Resolve(eval)
		if err != nil {
			return v, err
		}
		v, err = step.From(v)
		if err != nil {
			return v, err
		}
	}
	return v, nil
}

// From takes one step, which has been resolved, as [Follow] does.
func (s Step) From(v value.Value) (value.Value, error) {
	switch {
	case v.Kind == value.Invalid:
		return v, fmt.Errorf("cannot take %v of %v: %s", s, v.Addr, v.Reason)
	case s.Kind == Cast:
		return v, errors.New("these values carry their own types, so (E : T) does not apply")
	case s.Kind == Contents && v.Form != value.BoxForm:
		return v, fmt.Errorf("%s is not a reference", brief(v))
	case s.Kind == Contents:
		return selectIndex(v, 0)
	case s.Kind == Element:
		return selectElement(v.Unboxed(), s.Index)
	case s.Kind == Key:
		return selectKey(v.Unboxed(), s)
	case s.Name != "":
		return selectName(v, s.Name)
	}
	return selectIndex(v, s.Index)
}

// fewParts is how many children are searched for a label or a step.
const fewParts = 1 << 12

// findChild returns the first of the few first children that is wanted.
func findChild(v value.Value, wanted func(value.Child) bool) (value.Value, bool) {
	n := 0
	for child := range v.All {
		if wanted(child) {
			return child.Value, true
		}
		n++
		if n == fewParts && v.Form != value.RecordForm {
			break
		}
	}
	return v, false
}

func selectName(v value.Value, name string) (value.Value, error) {
	var labels []string
	named := func(c value.Child) bool {
		if c.Label != "" {
			labels = append(labels, c.Label)
		}
		return c.Label == name || c.Step == "."+name
	}
	field, found := findChild(v, named)
	if !found && v.Form == value.BoxForm {
		v = v.Unboxed()
		field, found = findChild(v, named)
	}
	const few = 12
	switch {
	case found:
		return field, nil
	case v.Form == value.MapForm:
		return selectKey(v, Step{Kind: Key, Key: value.StringFrom([]byte(name))})
	case isConstructor(v):
		return v, Absentf("%s has no field %s", brief(v), name)
	case 0 < len(labels) && len(labels) <= few:
		return v, fmt.Errorf("%s has no field %s; it has %s", brief(v), name, strings.Join(labels, ", "))
	}
	return v, fmt.Errorf("%s has no field %s%s", brief(v), name, Suggest(name, slices.Values(labels)))
}

func selectIndex(v value.Value, i int) (value.Value, error) {
	text := Step{Index: i}.String()
	child, ok := v.Child(i)
	if ok && child.Step == text {
		return child.Value, nil
	}
	if field, found := findChild(v, func(c value.Child) bool { return c.Step == text }); found {
		return field, nil
	}
	if !ok {
		return v, Absentf("%s has no field %d", brief(v), i)
	}
	return child.Value, nil
}

func selectElement(v value.Value, i int) (value.Value, error) {
	switch {
	case v.Form == value.StringForm && i < v.StringLen():
		b, err := v.Bytes()
		if err != nil {
			return v, err
		}
		return value.Char(b[i]), nil
	case v.Form != value.StringForm && !isCollection(v) && !isUntypedZero(v):
		return v, fmt.Errorf("%s is not a known collection, so it has no .[%d]; select a field with .(%[2]d)", brief(v), i)
	}
	if child, ok := v.Child(i); ok {
		return child.Value, nil
	}
	n, err := length(v)
	if err != nil {
		return v, err
	}
	return v, Absentf("there is no element %d: the length is %s", i, n.Text)
}

func selectKey(v value.Value, s Step) (value.Value, error) {
	if v.Form == value.RecordForm && s.Key.Form == value.StringForm {
		name, _ := s.Key.Bytes() // one that cannot be read names no field
		return selectName(v, string(name))
	}
	i, err := s.Position(v)
	if err != nil {
		return v, err
	}
	binding, _ := v.Child(i)
	data, _ := binding.Value.Child(1)
	return data.Value, nil
}

// Position returns the number of the first binding in a map whose key matches that of the step.
func (s Step) Position(table value.Value) (int, error) {
	if table.Form != value.MapForm && !isUntypedZero(table) {
		return 0, fmt.Errorf("%s is not a known map or table, so it has no keys; .[N] selects an element, and .(N) a field", brief(table))
	}
	var n, compared int
	var fault error
	for binding := range table.All {
		key, ok := binding.Value.Child(0)
		if !ok {
			return 0, fmt.Errorf("the key %s is not among the first %d, and the rest cannot be read: %s", brief(s.Key), n, binding.Value.Reason)
		}
		// Some languages mix types of key in one table.
		equal, err := Equal(key.Value, s.Key)
		switch {
		case equal && err == nil:
			return n, nil
		case err == nil:
			compared++
		case !errors.Is(err, errTypes):
			return 0, err
		case fault == nil:
			fault = err
		}
		n++
	}
	if compared == 0 && fault != nil {
		return 0, fmt.Errorf("the keys are of another type: %w", fault)
	}
	return 0, Absentf("the key %s is not bound, among %s", brief(s.Key), value.Plural(n, "key"))
}
