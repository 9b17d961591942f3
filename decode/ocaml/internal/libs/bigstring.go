package libs

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

// bigstrings describes the libraries that keep text in a Bigarray of characters.
var bigstrings = []*Descriptor{
	{Name: "Cstruct", Form: value.StringForm, types: []string{"Cstruct.t"}, evident: always, read: (*Reader).cstruct},
	{
		Name: "Bigstring", Form: value.StringForm, read: (*Reader).bigstring,
		types: []string{"Bigstring.t", "Bigstringaf.t", "Base_bigstring.t", "Core.Bigstring.t", "Core_kernel.Bigstring.t", "Lwt_bytes.t", "Cstruct.buffer"},
	},
}

func (r *Reader) bigstring(b repr.Block) (Contents, bool) {
	c, ok := r.CustomAt(b.Addr)
	if !ok || !c.IsBigarray() {
		return Contents{}, false
	}
	a, err := r.Bigarray(c)
	return Contents{Len: int(a.Len), Bytes: a.Data}, err == nil && len(a.Dims) == 1 && a.Kind.Name == "char"
}

// cstruct reads {buffer; off; len}.
func (r *Reader) cstruct(b repr.Block) (Contents, bool) {
	f, ok := r.fields(b, 0, 3)
	if !ok || !natural(f[1]) || !natural(f[2]) {
		return Contents{}, false
	}
	buffer, _ := r.Pointee(f[0]) // no Bigarray, then
	whole, ok := r.bigstring(buffer)
	offset, length := f[1].Int(), f[2].Int()
	return Contents{Len: int(length), Bytes: whole.Bytes.Add(offset)}, ok && offset+length <= int64(whole.Len)
}
