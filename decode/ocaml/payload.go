package ocaml

import (
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/cstruct"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/value"
)

// payloads is what a Target knows about the C types in custom blocks.
type payloads struct {
	headers []*cstruct.File
	cTypes  map[string]*cstruct.Type // by name; nil for one that was not found
}

// UseHeaders names the declarations in which the C types of hints are looked
// up, before the target's own DWARF.
func (t *Target) UseHeaders(headers ...*cstruct.File) { t.payloads = payloads{headers: headers} }

// CValue reads the memory that an expression points to as a C type, whose
// members of type value are decoded as OCaml values. A custom block stands for
// its payload, and a Bigarray for its data.
func (t *Target) CValue(expr string, ctype *cstruct.Type, o value.Options) (value.Value, error) {
	ref, err := t.eval(expr, o)
	if err != nil {
		return value.Value{}, err
	}
	addr := ref.Word.Addr()
	c, isCustom := t.customAt(addr)
	if !isCustom {
		return t.readC(ctype, addr), nil
	}
	if c.IsBigarray() && ctype.Underlying().Name != "struct caml_ba_array" {
		array, err := t.rt.Reader().Bigarray(c)
		if err != nil {
			return value.Value{}, err
		}
		t.proc.Observer().Remarkf("%s is a Bigarray; reading its %s of data at %v", expr, value.Bytes(array.Bytes()), array.Data)
		return t.readC(ctype, array.Data), nil
	}
	t.proc.Observer().Remarkf("%s is a custom block; reading its payload at %v", expr, c.Data())
	return t.readPayload(ctype, c), nil
}

// customAt returns the custom block at addr, if there is one.
func (t *Target) customAt(addr core.Addr) (repr.Custom, bool) {
	c, ok := t.rt.Reader().CustomAt(addr)
	return c, ok && newPlaces(t.rt).Check(addr) == nil
}

func (t *Target) readC(ctype *cstruct.Type, addr core.Addr) value.Value {
	decoder := t.decoder(value.Options{})
	return ctype.Read(t.proc, addr, func(word uint64) value.Value { return decoder.Decode(view.Ref{Word: repr.Word(word)}) })
}

func (t *Target) readPayload(ctype *cstruct.Type, c repr.Custom) value.Value {
	if room := int64(c.Wosize()-1) * repr.WordSize; ctype.Size > room {
		return value.Bad(c.Addr, fmt.Sprintf("%s takes %d bytes, but this custom block holds %d; is it '%[1]s *'?", ctype.Name, ctype.Size, room))
	}
	return t.readC(ctype, c.Data())
}

// customPayload decodes a custom block whose identifier is bound to a C type.
func (t *Target) customPayload(c repr.Custom) (value.Value, bool) {
	name, bound := t.names().Env().CType(c.ID)
	if !bound {
		return value.Value{}, false
	}
	ctype := t.findCType(name)
	if ctype == nil {
		return value.Value{}, false
	}
	v := t.readPayload(ctype, c)
	if v.Children != nil {
		syntax := *v.Syntax
		syntax.Open = " " + syntax.Open
		v.Text, v.Syntax, v.Loose = value.Safe(c.ID), &syntax, true
	}
	return v, true
}

// findCType returns the type that a hint names. If there is none, it says why once.
func (t *Target) findCType(name string) *cstruct.Type {
	ctype, known := t.cTypes[name]
	if known {
		return ctype
	}
	ctype, err := cstruct.Find(t.proc, name, t.headers...)
	if err != nil {
		t.proc.Observer().Notef("a hint names the C type '%s': %v", name, err)
	}
	if t.cTypes == nil {
		t.cTypes = map[string]*cstruct.Type{}
	}
	t.cTypes[name] = ctype
	return ctype
}
