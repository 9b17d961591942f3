package inspect

import (
	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// Select implements [debuginfo.Program].
func (p *Program) Select(f debuginfo.Frame, foreign func(name string) (debuginfo.Foreign, bool)) {
	p.selected, p.foreign = nil, foreign
	if f.Lang == stack.OCaml {
		p.selected = f.Contents.(*frame)
	}
}

// UseFloats implements [debuginfo.Program].
func (p *Program) UseFloats(read func(thread, n int) (uint64, bool)) { p.floats = read }

// Evaluate implements [debuginfo.Program].
func (p *Program) Evaluate(text string, o value.Options) (debuginfo.Variable, error) {
	// An offset is in bytes, which is not what count + 1 would mean here.
	if e, err := query.Parse(text); err != nil || e.Names != nil && e.Offset != 0 && e.Derefs == 0 {
		if c, err := query.ParseCondition(text); err == nil {
			v, err := c.Value(func(expr string) (value.Value, error) {
				ref, err := p.Eval(expr, o)
				return p.Decoder(o).Decode(ref), err
			})
			return debuginfo.Variable{Name: text, Value: v}, err
		}
	}
	ref, err := p.Eval(text, o)
	if err != nil {
		return debuginfo.Variable{}, err
	}
	return debuginfo.Variable{Name: text, Type: typeName(ref.Type), Value: p.Decoder(o).Decode(ref)}, nil
}
