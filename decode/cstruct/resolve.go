package cstruct

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/camlscope/camlscope/decode/cstruct/internal/cdecl"
	"github.com/camlscope/camlscope/decode/cstruct/internal/cpp"
)

// A dialect is the context that a type is laid out in. One GLSL struct has
// several layouts, after the blocks that use it.
type dialect struct {
	abi      ABI
	rowMajor bool
}

// A resolver turns syntax into types, each once. Its file's lock is held.
type resolver struct {
	dialect
	file      *File
	done      map[cdecl.Type]outcome
	constants map[*cdecl.Name]evaluated
}

type evaluated struct {
	constant
	err error
}

type outcome struct {
	t   *Type
	err error
}

func (f *File) resolver(d dialect) *resolver {
	if f.resolvers[d] == nil {
		f.resolvers[d] = &resolver{d, f, map[cdecl.Type]outcome{}, map[*cdecl.Name]evaluated{}}
	}
	return f.resolvers[d]
}

// A locatedError has its file and line.
type locatedError struct{ error }

func (p locatedError) Unwrap() error { return p.error }

// at gives err a position, unless it has a closer one already.
func at(pos cpp.Pos, err error) error {
	if err == nil || errors.As(err, new(locatedError)) || pos.File == query {
		return err
	}
	return locatedError{pos.Errorf("%w", err)}
}

// maxRecursion bounds chains of definitions and of operators.
const maxRecursion = 10_000

// descend counts one level of recursion, which the caller must undo.
func (f *File) descend() error {
	f.depth++
	if f.depth > maxRecursion {
		return fmt.Errorf("definitions depend on each other more than %d deep", maxRecursion)
	}
	return nil
}

// once lays out the type with some key, unless done has it already.
func once[K comparable](f *File, done map[K]outcome, key K, compute func() (*Type, error)) (*Type, error) {
	if o, ok := done[key]; ok {
		return o.t, o.err
	}
	defer func() { f.depth-- }()
	if err := f.descend(); err != nil {
		return nil, err
	}
	done[key] = outcome{err: errContainsItself} // for as long as it is being laid out
	t, err := compute()
	done[key] = outcome{t, err}
	return t, err
}

var errContainsItself = errors.New("a type contains itself")

// resolve lays out a type that is used at pos.
func (r *resolver) resolve(syntax cdecl.Type, pos cpp.Pos) (*Type, error) {
	t, err := once(r.file, r.done, syntax, func() (*Type, error) { return r.compute(syntax, pos) })
	return t, at(pos, err)
}

func (r *resolver) compute(syntax cdecl.Type, pos cpp.Pos) (*Type, error) {
	if head := cdecl.Head(syntax); head != nil {
		if head.Err != nil {
			return nil, locatedError{head.Err}
		}
		if e, ok := syntax.(*cdecl.Enum); !head.Defined && (!ok || e.Base == nil) {
			return r.undeclared(head.Keyword + " " + head.Tag)
		}
	}
	switch s := syntax.(type) {
	case *cdecl.Basic:
		return r.undeclared(s.Name)
	case *cdecl.Typedef:
		t, err := r.typedef(s)
		return t, at(s.Pos, err)
	case *cdecl.Qualified:
		return r.qualified(s, pos)
	case *cdecl.Pointer:
		if r.abi.language() == cdecl.GLSL {
			return nil, errors.New("GLSL has no pointers")
		}
		return r.abi.pointer(r.spell(s), &r.file.mu, func() (*Type, error) { return r.resolve(s.To, pos) }), nil
	case *cdecl.Array:
		return r.array(s)
	case *cdecl.Typeof:
		return r.typeOf(s.X, pos)
	case *cdecl.Record:
		t, err := r.record(s)
		return t.definedAt(&s.Tagged), at(s.Pos, err)
	case *cdecl.Enum:
		t, err := r.enum(s)
		return t.definedAt(&s.Tagged), at(s.Pos, err)
	}
	return nil, errors.New("a function has no size")
}

// definedAt notes that a declaration which uses t must carry its body along.
func (t *Type) definedAt(head *cdecl.Tagged) *Type {
	if t != nil && (head.Nested || head.Tag == "") {
		t.spelling.inline = t
	}
	return t
}

// undeclared finds a name that the source does not define.
func (r *resolver) undeclared(name string) (*Type, error) {
	if r.file.debug != nil {
		if t, err := r.file.debug.lookup(name); !errors.Is(err, ErrNoType) {
			return t, err
		}
	}
	if t := r.abi.builtin(name, r.rowMajor); t != nil {
		return t, nil
	}
	switch {
	case name == "void":
		return nil, errors.New("void has no size")
	case r.abi.language() == cdecl.C && Metal.builtin(name, false) != nil:
		return nil, fmt.Errorf("%w: %s belongs to shaders; choose the ABI metal, std140 or std430", ErrNoType, name)
	case AMD64.builtin(name, false) != nil:
		return nil, fmt.Errorf("%w: %s does not exist in %s", ErrNoType, name, r.abi)
	}
	return nil, fmt.Errorf("%w: %s is not defined", ErrNoType, name)
}

func (r *resolver) typedef(d *cdecl.Typedef) (*Type, error) {
	t, err := r.resolve(d.Type, d.Pos)
	if err == nil {
		t, err = r.retype(t, d.Attrs)
	}
	if err != nil {
		return nil, err
	}
	align, err := r.alignment(d.Attrs)
	t = t.named(d.Name)
	t.Align = cmp.Or(align, t.Align) // unlike a member's, this may lower it
	return t, err
}

func (r *resolver) qualified(q *cdecl.Qualified, pos cpp.Pos) (*Type, error) {
	t, err := r.resolve(q.Type, pos)
	switch {
	case err != nil:
		return nil, err
	case q.Qualifier == "_Atomic":
		return t.atomic(), nil
	}
	return t.spelt(t.spelling.qualified(q.Qualifier)), nil
}

func (r *resolver) array(a *cdecl.Array) (*Type, error) {
	elem, err := r.resolve(a.Elem, a.Pos)
	if err != nil {
		return nil, err
	}
	n := int64(-1)
	if a.Len != nil {
		n, err = r.count(a.Len, a.Pos)
		if err != nil {
			return nil, err
		}
	}
	t, err := elem.Array(n)
	return t, at(a.Pos, err)
}

// spell says how a type is written, without laying out what it points to.
func (r *resolver) spell(syntax cdecl.Type) spelling {
	switch s := syntax.(type) {
	case *cdecl.Basic:
		return spelling{base: s.Name}
	case *cdecl.Typedef:
		return spelling{base: s.Name}
	case *cdecl.Qualified:
		return r.spell(s.Type).qualified(s.Qualifier)
	case *cdecl.Pointer:
		return r.spell(s.To).pointer()
	case *cdecl.Func:
		return r.spell(s.Result).function(s.Params)
	case *cdecl.Array:
		n, err := r.count(s.Len, s.Pos)
		if err != nil {
			n = -1
		}
		return r.spell(s.Elem).array(n)
	}
	if head := cdecl.Head(syntax); head != nil && head.Tag != "" {
		return spelling{base: head.Keyword + " " + head.Tag}
	}
	if t, err := r.resolve(syntax, cpp.Pos{}); err == nil {
		return t.spelling
	}
	return spelling{base: "void"}
}

// enum picks the integer type that holds all the values of e.
func (r *resolver) enum(e *cdecl.Enum) (*Type, error) {
	var values []enumerator
	var low, high int64
	next := constant{size: 4}
	for _, name := range e.Values {
		if name.Value != nil {
			var err error
			next, err = r.evaluate(name.Value, name.Pos)
			if err != nil {
				return nil, err
			}
		}
		r.constants[name] = evaluated{constant: next.narrowed()}
		values = append(values, enumerator{name.Name, next.n})
		if next.unsigned && next.n < 0 {
			high = 1<<63 - 1
		} else {
			low, high = min(low, next.n), max(high, next.n)
		}
		next = constant{n: next.n + 1, size: 8, unsigned: next.unsigned}
	}
	base, err := r.enumBase(e, low, high)
	if err != nil {
		return nil, err
	}
	align, err := r.alignment(e.Attrs)
	t := base.spelt(spelling{base: "enum " + cmp.Or(e.Tag, "{...}")})
	t.alias, t.format, t.enumerators, t.Align = nil, ordinary, values, cmp.Or(align, t.Align)
	return t, err
}

func (r *resolver) enumBase(e *cdecl.Enum, low, high int64) (*Type, error) {
	if e.Base != nil {
		t, err := r.resolve(e.Base, e.Pos)
		if err == nil && !t.isInteger() {
			return nil, fmt.Errorf("an enum cannot be based on %s", t.Name)
		}
		return t, err
	}
	kind, sign := Uint, int64(0)
	if low < 0 {
		kind, sign = Int, 1
	}
	size := int64(4)
	if e.Attrs.Last("packed") != nil {
		size = 1
	}
	for size < 8 && (high >= 1<<(8*size-sign) || low < -1<<(8*size-1)) {
		size *= 2
	}
	return r.retype(r.abi.scalar(kind, size), e.Attrs)
}
