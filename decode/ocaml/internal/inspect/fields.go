package inspect

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/debuginfo"
	"github.com/camlscope/camlscope/internal/lazy"
)

// lastStep splits a path before its last field or index.
var lastStep = lazy.Regexp(`^(.+)\.(?:([\pL_][\pL\d_']*)|\((\d+)\))$`)

// Field implements [debuginfo.Program].
func (p *Program) Field(expr string, o value.Options) (debuginfo.Field, error) {
	expr = strings.TrimPrefix(strings.TrimSpace(expr), "!")
	whole, err := p.Eval(expr, o)
	switch l := whole.Type.Layout(); {
	case err != nil:
		return debuginfo.Field{}, err
	case whole.Unset:
		return debuginfo.Field{}, fmt.Errorf("%s has no value yet: run to a point after its definition first", expr)
	case len(l.Fields) == 1 && l.Fields[0].Name == "contents" || whole.Type != nil && strings.HasSuffix(whole.Type.String(), "Atomic.t"):
		return p.field(expr, whole, 0)
	}
	step := lastStep().FindStringSubmatch(expr)
	if step == nil {
		return p.instanceField(expr, whole)
	}
	holder, err := p.Eval(step[1], o)
	if err != nil || holder.Unit {
		return debuginfo.Field{}, notWatchable(expr)
	}
	if index, err := strconv.Atoi(step[3]); err == nil {
		return p.field(step[1], holder, index)
	}
	if shape := p.shape(holder); shape != nil {
		for i, f := range shape.Fields {
			if f.Name == step[2] && !f.Shadowed {
				return p.field(step[1], holder, i)
			}
		}
	}
	return debuginfo.Field{}, notWatchable(expr)
}

func notWatchable(expr string) error {
	return fmt.Errorf("%s never changes: watch a ref, a mutable field or an element of an array", expr)
}

func (p *Program) shape(r view.Ref) *types.Shape {
	b, err := p.Runtime.Reader().Block(r.Word.Addr())
	if r.Word.IsInt() || err != nil {
		return nil
	}
	shape, _ := r.Type.ShapeOf(p.Runtime.Reader(), b)
	return shape
}

func (p *Program) instanceField(name string, contents view.Ref) (debuginfo.Field, error) {
	if p.selected == nil {
		return debuginfo.Field{}, notWatchable(name)
	}
	s := p.selected.scope()
	self, isMethod := s.self()
	if !isMethod {
		return debuginfo.Field{}, notWatchable(name)
	}
	index, ok := s.indexOf(self.Word, name)
	if !ok {
		return debuginfo.Field{}, notWatchable(name)
	}
	f, err := p.field(name, view.Ref{Word: self.Word}, index)
	f.Type = contents.Type
	return f, err
}

func (p *Program) field(name string, holder view.Ref, index int) (debuginfo.Field, error) {
	if holder.Decoded != nil && holder.Decoded.Addr == 0 {
		return debuginfo.Field{}, fmt.Errorf("%s is no block of memory: the compiler keeps its contents in a register", name)
	}
	contents, err := p.Decoder(value.Options{}).Index(holder, index)
	if err != nil {
		return debuginfo.Field{}, err
	}
	return debuginfo.Field{Block: p.Block(holder.Word.Addr()), Index: index, Type: contents.Type, IsFloat: contents.Flat}, nil
}

// Block implements [debuginfo.Program].
func (p *Program) Block(a core.Addr) debuginfo.Block {
	b, _ := p.Runtime.Reader().Block(a) // the caller has it from a value
	return debuginfo.Block{Addr: a, Tag: int(b.Tag()), Size: b.Wosize(), IsYoung: p.isYoung(a), IsStatic: p.Process.ModuleAt(a) != nil}
}

func (p *Program) isYoung(a core.Addr) bool {
	domains, _ := p.Runtime.Domains() // without them nothing is young
	return slices.ContainsFunc(domains, func(d *threads.Domain) bool { return d.YoungStart <= a && a < d.YoungEnd })
}

// Decode implements [debuginfo.Program].
func (p *Program) Decode(f debuginfo.Field, word uint64) debuginfo.Variable {
	typ, _ := f.Type.(*types.Type)
	return p.variable("", view.Ref{Word: repr.Word(word), Type: typ, Flat: f.IsFloat})
}

// Collects implements [debuginfo.Program].
func (p *Program) Collects(thread int) bool { return p.collection(thread) != threads.NoCollection }

func (p *Program) collection(thread int) threads.Collection {
	t, _ := p.thread(thread)
	return p.Runtime.CollectionOf(p.Runtime.StatusOf(t))
}

// Fate implements [debuginfo.Program].
func (p *Program) Fate(b debuginfo.Block, thread int) debuginfo.Fate {
	word, err := p.Process.Word(b.Addr.Add(-repr.WordSize))
	header, inMinor := repr.Header(word), p.collection(thread) == threads.MinorCollection
	switch {
	case err != nil:
		return debuginfo.Freed
	case b.IsYoung && inMinor && header == 0:
		return debuginfo.Forwarded
	case b.IsYoung && inMinor: // one domain of several has claimed it
		return debuginfo.Stays
	case b.IsYoung, int(header.Tag()) != b.Tag, header.Wosize() != b.Size:
		return debuginfo.Freed
	case inMinor && !p.Runtime.Multicore(): // OCaml 4 may free a block without a write, and then promote another there
		return debuginfo.Freed
	}
	return debuginfo.Stays
}
