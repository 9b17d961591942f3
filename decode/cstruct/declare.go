package cstruct

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/decode/cstruct/internal/cdecl"
)

// A spelling is a type as C writes it around a name: base, prefix, name, suffix.
type spelling struct {
	base, prefix, suffix string
	inline               *Type // the type named in base, if its body is written there
}

func (s spelling) declare(name string) string {
	if s.prefix+name == "" {
		return s.base + s.suffix
	}
	return strings.TrimSpace(s.base + " " + s.prefix + name + s.suffix)
}

func (s spelling) pointer() spelling {
	if strings.HasPrefix(s.suffix, "[") || strings.HasPrefix(s.suffix, "(") {
		s.prefix, s.suffix = s.prefix+"(", ")"+s.suffix
	}
	s.prefix += "*"
	return s
}

func (s spelling) array(n int64) spelling {
	length := ""
	if n >= 0 {
		length = strconv.FormatInt(n, 10)
	}
	s.suffix = "[" + length + "]" + s.suffix
	return s
}

func (s spelling) function(params string) spelling {
	s.suffix = "(" + params + ")" + s.suffix
	return s
}

func (s spelling) qualified(qualifier string) spelling {
	if s.prefix != "" {
		s.prefix += qualifier + " "
	} else {
		s.base = qualifier + " " + s.base
	}
	return s
}

// Declaration returns the definition of a struct or a union as source text,
// with macros expanded. For another type it returns its name.
func (t *Type) Declaration() string {
	if !t.isRecord() {
		return t.Name
	}
	d := declarer{written: map[*Type]bool{}}
	text := d.body(t, "") + ";\n"
	switch r := t.record; {
	case r.keyword == "uniform" || r.keyword == "buffer":
		text = fmt.Sprintf("layout(%s) %s", r.abi, text)
	case t.alias != nil:
		text = fmt.Sprintf("typedef %s %s;\n", strings.TrimSuffix(text, ";\n"), t.Name)
	}
	if t.record.pack > 0 {
		text = fmt.Sprintf("#pragma pack(push, %d)\n%s#pragma pack(pop)\n", t.record.pack, text)
	}
	return text
}

// A declarer writes declarations, and each nested definition once.
type declarer struct{ written map[*Type]bool }

func (d declarer) body(t *Type, indent string) string {
	r := t.record
	packed := len(t.Fields) > 0 && !slices.ContainsFunc(t.Fields, func(f Field) bool { return !f.Packed })
	var b strings.Builder
	b.WriteString(strings.TrimSpace(r.keyword+" "+r.tag) + " {\n")
	for _, f := range t.Fields {
		f.Packed = f.Packed && !packed
		b.WriteString(indent + "    " + d.member(f.Member, indent+"    ") + ";\n")
	}
	return b.String() + indent + "}" + attributes(packed, r.alignAs)
}

func (d declarer) member(m Member, indent string) string {
	s := m.Type.spelling
	if t := s.inline; t != nil {
		s.base = strings.Replace(s.base, t.Name, d.definition(t, indent), 1)
	}
	if m.Type.ABI.language() == cdecl.GLSL && s.inline == nil {
		s.base = strings.TrimPrefix(s.base, "struct ") // GLSL says it only in a definition
	}
	text := s.declare(m.Name)
	if m.BitField {
		text += fmt.Sprint(" : ", m.Bits)
	}
	if m.count != "" {
		text += " __attribute__((counted_by(" + m.count + ")))"
	}
	if m.Type.ABI.language() != cdecl.GLSL {
		return text + attributes(m.Packed, m.AlignAs)
	}
	var qualifiers []string
	if m.rowMajor {
		qualifiers = append(qualifiers, "row_major")
	}
	if m.pinned {
		qualifiers = append(qualifiers, fmt.Sprint("offset = ", m.offset))
	}
	if m.AlignAs > 0 {
		qualifiers = append(qualifiers, fmt.Sprint("align = ", m.AlignAs))
	}
	if qualifiers == nil {
		return text
	}
	return "layout(" + strings.Join(qualifiers, ", ") + ") " + text
}

// definition writes a type that is defined inside a struct. An anonymous
// struct can be repeated, but a tag or an enumerator cannot.
func (d declarer) definition(t *Type, indent string) string {
	again, anonymous := d.written[t], strings.HasSuffix(t.Name, "{...}")
	d.written[t] = true
	switch {
	case again && !anonymous:
		return t.Name
	case again && !t.isRecord():
		return fmt.Sprintf("__typeof__(%s) __attribute__((mode(%cI)))", t.enumerators[0].name, "QH.S...D"[min(t.Size, 8)-1])
	case t.isRecord():
		return d.body(t, indent)
	}
	values := make([]string, len(t.enumerators))
	for i, e := range t.enumerators {
		values[i] = fmt.Sprint(e.name, " = ", e.value)
	}
	return strings.TrimSuffix(t.Name, " {...}") + " { " + strings.Join(values, ", ") + " }" + attributes(t.Size < 4, 0)
}

func attributes(packed bool, align int64) string {
	var list []string
	if packed {
		list = append(list, "packed")
	}
	if align > 0 {
		list = append(list, fmt.Sprintf("aligned(%d)", align))
	}
	if list == nil {
		return ""
	}
	return " __attribute__((" + strings.Join(list, ", ") + "))"
}
