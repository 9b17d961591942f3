package lang

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/lazy"
)

// A Model is what a dynamically typed runtime knows of its own memory. A [Reader]
// makes the commands on values and on the heap out of it.
type Model interface {
	Objects
	// Allocated yields the objects that have not been freed, reachable or not.
	Allocated(yield func(core.Addr) bool)
	// Account notes all the memory of the heap.
	Account(l Ledger)
	// Word decodes a word, or the bare address of an object.
	Word(w uint64) value.Value
	// Object reads the object at addr, field by field.
	Object(addr core.Addr) (Object, error)
	// Names returns the values that an expression can start with.
	Names() []Name
}

// A Name is a value that an expression can start with. Its text may hold any character.
type Name struct {
	Text  string
	Value func() value.Value
	// Library says that the runtime or a library defined it, and not the program.
	Library bool
}

// An Object is an object as it lies in memory.
type Object struct {
	Summary string // such as "a pair"
	Region  string // where it lies, if that is known
	Header  []value.BitField
	// Words counts the words at its address, and Roles names the first of them.
	Words int
	Roles []string
	// Field returns any of its Fields, numbered as [heap.Block.Fields] are.
	Fields int
	Field  func(i int) Field
}

// A Field is a place in an object that holds a value.
type Field struct {
	Step  string             // how a path writes it
	Slot  core.Addr          // where it lies
	Value func() value.Value // nil if the field is not in use
}

// A Reader gives a runtime that embeds it the capabilities that follow from a [Model].
type Reader struct {
	HeapAnalyzer
	name  string
	proc  *core.Process
	model Model
	names func() map[string]Name
}

var (
	_ Runtime          = (*Reader)(nil)
	_ Explainer        = (*Reader)(nil)
	_ GlobalLister     = (*Reader)(nil)
	_ MemoryAccountant = (*Reader)(nil)
)

// NewReader returns the reader of the runtime with that name.
func NewReader(name string, p *core.Process, model Model) *Reader {
	r := &Reader{name: name, proc: p, model: model}
	r.HeapAnalyzer = NewObjectAnalyzer(p, r, model)
	r.names = sync.OnceValue(func() map[string]Name {
		names := map[string]Name{}
		for _, n := range slices.Backward(model.Names()) { // so that the first of a name wins
			names[n.Text] = n
		}
		return names
	})
	return r
}

// Name implements [Runtime].
func (r *Reader) Name() string { return r.name }

// Value implements [Runtime]. A step leads to a part of the value as it prints,
// or else to a field of its object.
func (r *Reader) Value(expr string, o value.Options) (value.Value, error) {
	if o.Type != "" {
		return value.Value{}, fmt.Errorf("%s's values carry their own types, so --type does not apply", r.name)
	}
	eval := func(expr string) (value.Value, error) { return r.Value(expr, value.Options{Thread: o.Thread}) }
	v, steps, err := r.base(withKeySteps(strings.TrimSpace(expr)), o.Thread)
	for i := 0; i < len(steps) && err == nil; i++ {
		v, err = r.follow(v, steps[i], eval)
	}
	if o.Raw {
		v = r.raw(v)
	}
	return v, err
}

const quoted = `"(?:[^"\\]|\\.)*"`

// subscript matches a key in brackets, and the strings and element steps that are to be left as they are.
var subscript = lazy.Regexp(quoted + `|\.\[|\[\s*(?:'([^'"\\]*)'|(` + quoted + `|[^][]+?))\s*\]`)

// withKeySteps rewrites t[KEY], as Lua has it, to t.{KEY}.
func withKeySteps(expr string) string {
	return subscript().ReplaceAllStringFunc(expr, func(text string) string {
		switch match := subscript().FindStringSubmatch(text); {
		case text[0] != '[':
			return text
		case match[2] == "":
			return `.{"` + match[1] + `"}`
		default:
			return ".{" + match[2] + "}"
		}
	})
}

// base evaluates the start of an expression, and returns the steps after it.
func (r *Reader) base(text string, thread int) (value.Value, []query.Step, error) {
	// The grammar has no names such as null?, so the longest name is cut off first.
	for end := len(text); end > 0; end = strings.LastIndexByte(text[:end], '.') {
		if name, ok := r.names()[text[:end]]; ok {
			steps, err := parseSteps(text[end:])
			return name.Value(), steps, err
		}
	}
	e, err := query.Parse(text)
	if e.Names != nil {
		name, _, _ := strings.Cut(text, ".")
		return value.Value{}, nil, fmt.Errorf("no global is called %s%s", name, query.Suggest(name, maps.Keys(r.names())))
	}
	if err != nil {
		return value.Value{}, nil, err
	}
	word, err := e.Base(r.proc, thread, 0)
	return r.model.Word(word), e.Steps, err
}

// leadingFields matches the names that steps start with, whatever their characters.
var leadingFields = lazy.Regexp(`^(\.[^.(\[{\s]+)*`)

func parseSteps(text string) ([]query.Step, error) {
	fields := leadingFields().FindString(text)
	e, err := query.Parse(query.Self + text[len(fields):])
	return append(query.NameSteps(strings.Split(fields, ".")[1:]), e.Steps...), err
}

func (r *Reader) follow(v value.Value, step query.Step, eval query.Eval) (value.Value, error) {
	o, unsound := r.model.Object(v.Addr)
	if unsound == nil && step.Kind == query.Field && step.Name == "" {
		if step.Index >= o.Fields || o.Field(step.Index).Value == nil {
			return v, query.Absentf("%s has no field %d", o.Summary, step.Index)
		}
		return o.Field(step.Index).Value(), nil
	}
	part, err := query.Follow(v, []query.Step{step}, eval)
	for i, text := 0, step.String(); err != nil && i < o.Fields; i++ {
		if f := o.Field(i); f.Step == text && f.Value != nil {
			return f.Value(), nil
		}
	}
	return part, err
}

var rawSyntax = &value.Syntax{Open: " [", Sep: ",", Close: "]", Bind: " = "}

// raw returns v with the fields of its object for children.
func (r *Reader) raw(v value.Value) value.Value {
	o, err := r.model.Object(v.Addr)
	if err != nil || o.Fields == 0 || v.Form == value.StringForm {
		return v
	}
	raw := value.Value{Kind: v.Kind, Addr: v.Addr, Tag: v.Tag, Size: o.Words, HasHeader: true, Name: v.Name, Text: string(v.Kind), Syntax: rawSyntax, Len: -1}
	raw.Children = func(skip int) value.Cursor {
		i := 0
		return func() (value.Child, bool) {
			for ; i < o.Fields; i++ {
				switch f := o.Field(i); {
				case f.Value == nil:
				case skip > 0:
					skip--
				default:
					i++
					return value.Child{Label: strings.TrimPrefix(f.Step, "."), Step: f.Step, Value: r.raw(f.Value())}, true
				}
			}
			return value.Child{}, false
		}
	}
	return raw
}

// Globals implements [GlobalLister]. Each global is a unit of its own.
func (r *Reader) Globals(want func(unit string) bool) (globals []Global, _ error) {
	for _, text := range slices.Sorted(maps.Keys(r.names())) {
		if want(text) {
			globals = append(globals, Global{Unit: text, Path: text, Value: r.names()[text].Value()})
		}
	}
	return globals, nil
}

// Installed implements [GlobalLister].
func (r *Reader) Installed(unit string) bool { return r.names()[unit].Library }

// Complete implements [Completer].
func (r *Reader) Complete(prefix string) []string {
	const most = 1000
	names := slices.Collect(maps.Keys(r.names()))
	if dot := strings.LastIndexByte(prefix, '.'); dot > 0 {
		v, _ := r.Value(prefix[:dot], value.Options{}) // a bad start has no endings
		o, _ := r.model.Object(v.Addr)
		for i := range min(o.Fields, most) {
			if f := o.Field(i); f.Value != nil && !strings.HasPrefix(f.Step, ".(") {
				names = append(names, prefix[:dot]+f.Step)
			}
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
	slices.Sort(names)
	return slices.Compact(names)
}
