package query

import (
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/value"
)

// A Type is what is known of a value before there is one. A nil *Type is unknown, and fits anything.
type Type struct {
	Name string
	// Form is that of its values. It is never OpaqueForm: the type of a function is nil.
	Form value.Form
	// Parts returns the fields of a record, the components of a tuple, the element of
	// a sequence, the key and data of a map, or the content of a box. For a variant
	// it returns the constructors, each with its arguments as a tuple or a record.
	Parts func() []Part
	// Open says that there may be more constructors.
	Open bool
}

// A Part is a field, a component or a constructor of a [Type].
type Part struct {
	Name string
	Type *Type
}

func (t *Type) parts() []Part {
	if t == nil || t.Parts == nil {
		return nil
	}
	return t.Parts()
}

func (t *Type) is(forms ...value.Form) bool { return t != nil && slices.Contains(forms, t.Form) }

// part returns the type of part i, or nil.
func (t *Type) part(i int) *Type {
	if parts := t.parts(); i < len(parts) {
		return parts[i].Type
	}
	return nil
}

func (t *Type) unboxed() *Type {
	const most = 100 // a box may hold its own type
	for i := 0; i < most && t.is(value.BoxForm); i++ {
		t = t.part(0)
	}
	return t
}

// element returns the type of what .[N] leads to.
func (t *Type) element() *Type {
	switch {
	case t.is(value.MapForm):
		return &Type{Name: "a binding", Form: value.TupleForm, Parts: t.Parts}
	case t.is(value.SequenceForm):
		return t.part(0)
	case t.is(value.StringForm):
		return plain(value.CharForm)
	}
	return nil
}

// named returns the field or constructor with the given name.
func (t *Type) named(name, what string) (*Type, error) {
	var names []string
	for _, p := range t.parts() {
		if sameName(p.Name, name) {
			return p.Type, nil
		}
		names = append(names, p.Name)
	}
	const few = 12
	switch {
	case t.Open:
		return nil, nil
	case 0 < len(names) && len(names) <= few:
		return nil, fmt.Errorf("%s has no %s %s; it has %s", t.Name, what, name, strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("%s has no %s %s%s", t.Name, what, name, Suggest(name, slices.Values(names)))
}

func (t *Type) field(name string) (*Type, error) {
	if parts := t.parts(); t.is(value.BoxForm) && len(parts) == 1 && parts[0].Name == name {
		return parts[0].Type, nil
	}
	t = t.unboxed()
	switch {
	case t.is(value.RecordForm):
		return t.named(name, "field")
	case t == nil || t.is(value.ConstructorForm, value.TupleForm, value.MapForm, value.SequenceForm):
		return nil, nil // it may be a field of an inline record, or of what implements a collection
	}
	return nil, fmt.Errorf("%s has no field %s", t.Name, name)
}

func plain(f value.Form) *Type {
	if f == value.OpaqueForm {
		return nil
	}
	return &Type{Name: f.String(), Form: f}
}

// A Scope gives the type of the value that a dotted name starts with, and the
// rest of the name. Its error says that there is no such value.
type Scope func(names []string) (t *Type, rest []string, err error)

// Check returns an error if the condition could never be tested, or if a part of
// it could never match: an unknown name, field or constructor, or values of different types.
func (c *Condition) Check(scope Scope) error { return scope.fit(c.root, plain(value.BoolForm)) }

// infer returns the type of a term, as far as that shows without its context.
func (s Scope) infer(t *term) (*Type, error) {
	switch {
	case t.kind == literalTerm:
		return plain(t.constant.Form), nil
	case t.kind == pathTerm:
		return s.inferPath(t.expr)
	case t.kind == functionTerm:
		return s.inferCall(t)
	case t.kind == operatorTerm && !t.isPattern():
		return s.inferOperator(t)
	}
	for _, arg := range t.args {
		if _, err := s.infer(arg); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (t *term) isPattern() bool {
	return t.kind >= constructorTerm || t.kind == wildcardTerm || t.kind == operatorTerm && (t.name == "::" || t.name == "|")
}

func (s Scope) inferPath(e Expr) (*Type, error) {
	if e.Names == nil || e.Derefs > 0 {
		return nil, nil
	}
	t, rest, err := s(e.Names)
	if err != nil {
		return nil, err
	}
	for _, step := range append(NameSteps(rest), e.Steps...) {
		t, err = s.inferStep(t, step)
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (s Scope) inferStep(t *Type, step Step) (*Type, error) {
	inner := t.unboxed()
	switch {
	case step.Kind == Cast:
		return nil, nil
	case step.Name != "":
		return t.field(step.Name)
	case step.Kind == Contents && t.is(value.BoxForm):
		return t.part(0), nil
	case step.Kind == Key && inner.is(value.MapForm):
		return inner.part(1), s.fit(step.term, inner.part(0))
	case step.Kind == Key && inner != nil:
		return nil, fmt.Errorf("%s is not a map or table, so it has no %v", t.Name, step)
	}
	if step.term != nil && step.Kind != Key {
		if err := s.fit(step.term, plain(value.IntegerForm)); err != nil {
			return nil, err
		}
	}
	switch {
	case step.Kind == Element:
		return inner.element(), nil
	case step.Kind == Field && step.term == nil && t.is(value.TupleForm):
		return t.part(step.Index), nil
	}
	return nil, nil
}

func (s Scope) inferCall(t *term) (*Type, error) {
	result := plain(functions[t.name].result)
	if t.name == "not" {
		return result, s.fit(t.args[0], result)
	}
	arg, err := s.infer(t.args[0])
	arg = arg.unboxed()
	if err == nil && result.is(value.IntegerForm) && arg != nil && !arg.is(value.StringForm, value.SequenceForm, value.MapForm) {
		err = fmt.Errorf("%s is %s, which has no length", t.args[0].text, arg.describe())
	}
	if t.name == "-" {
		return arg, err
	}
	return result, err
}

func (s Scope) inferOperator(t *term) (*Type, error) {
	left, right := t.args[0], t.args[1]
	result := plain(value.BoolForm)
	switch {
	case t.name == "&&" || t.name == "||":
	case slices.Contains(operators[comparisonLevel], t.name):
		if left.isPattern() || left.kind == literalTerm {
			left, right = right, left
		}
		known, err := s.infer(left)
		if err != nil {
			return nil, err
		}
		if inner := known.unboxed(); inner != nil && !isOrdered(inner.Form) && t.name != "<>" && strings.ContainsAny(t.name, "<>") {
			return nil, fmt.Errorf("%s compares numbers, characters and strings, and %s is %s", t.name, left.text, known.describe())
		}
		return result, s.fit(right, known)
	default:
		result = &Type{Name: "a number", Form: value.IntegerForm}
	}
	// Any other operator takes what it gives.
	return result, s.fitEach(t.args, func(int) *Type { return result })
}

// describe returns what follows "is" in a message.
func (t *Type) describe() string {
	if strings.HasPrefix(t.Name, "a ") || strings.HasPrefix(t.Name, "an ") {
		return t.Name
	}
	return "of type " + t.Name
}

// fit checks that a term can match a value of the given type.
func (s Scope) fit(t *term, want *Type) error {
	if t.kind == recordTerm && want != nil {
		return s.fitFields(t, want)
	}
	want = want.unboxed()
	switch {
	case want == nil || !t.isPattern():
		have, err := s.infer(t)
		have = have.unboxed()
		if err != nil || have == nil || want == nil || have.Form == want.Form || isNumber(have.Form) && isNumber(want.Form) {
			return err
		}
		return fmt.Errorf("%s is %s, and can never match what is %s", t.text, have.describe(), want.describe())
	case t.kind == wildcardTerm:
		return nil
	case t.name == "|":
		return s.fitEach(t.args, func(int) *Type { return want })
	case t.kind == constructorTerm && want.is(value.ConstructorForm, value.OptionForm):
		return s.fitConstructor(t, want)
	case t.kind == tupleTerm && want.is(value.TupleForm) && len(t.args) == len(want.parts()):
		return s.fitEach(t.args, want.part)
	case t.kind == sequenceTerm && want.is(value.SequenceForm, value.MapForm):
		return s.fitEach(t.args, func(int) *Type { return want.element() })
	case t.name == "::" && want.is(value.SequenceForm, value.MapForm):
		return s.fitEach(t.args, func(i int) *Type { return []*Type{want.element(), want}[i] })
	}
	return fmt.Errorf("%s can never match what is %s", t.text, want.describe())
}

func (s Scope) fitEach(terms []*term, want func(i int) *Type) error {
	for i, t := range terms {
		if err := s.fit(t, want(i)); err != nil {
			return err
		}
	}
	return nil
}

func (s Scope) fitFields(t *term, want *Type) error {
	for i, label := range t.labels {
		field, err := want.field(label)
		if err == nil {
			err = s.fit(t.args[i], field)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s Scope) fitConstructor(t *term, want *Type) error {
	args, err := want.named(t.name, "constructor")
	if err != nil {
		return err
	}
	n := len(args.parts())
	switch {
	case args == nil:
		_, err = s.infer(t)
		return err
	case n > 0 && t.args == nil:
		return fmt.Errorf("%s has an argument, so it can never match; write %[1]s _", t.name)
	case t.args == nil:
		return nil
	case n == 0 && t.args[0].kind != wildcardTerm:
		return fmt.Errorf("%s has no argument, so %s can never match", t.name, t.text)
	case n == 1 && args.Form == value.TupleForm:
		args = args.part(0)
	}
	return s.fit(t.args[0], args)
}
