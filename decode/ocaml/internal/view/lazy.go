package view

import (
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

// lazy shows a lazy value that has no result. If forcing it has failed, the
// standard library has put a function of its own in place of the program's.
func (d *Decoder) lazy(b repr.Block) value.Value {
	thunk, _ := d.Field(b, 0) // a field that cannot be read shows as such below
	if f, err := d.pointee(thunk); err == nil && f.Tag() == repr.ClosureTag {
		c, err := d.Closure(f)
		name, _ := d.Runtime.Function(c.Code)
		switch {
		case err != nil || !strings.HasPrefix(name, "CamlinternalLazy."):
		case c.Env == f.Wosize(): // up to 4.14, one that raises Undefined
			return opaque(value.Lazy, b, "lazy, being forced")
		default:
			exception := value.Child{Step: step(0) + step(c.Env), Value: d.field(f, c.Env, d.untyped)}
			return named(value.Lazy, b, "<lazy, raised>").With(held, exception)
		}
	}
	return d.fields(named(value.Lazy, b, "<lazy, not yet forced>"), held, b, 0)
}
