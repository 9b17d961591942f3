package render

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
)

// A Link is a place in the explorer. The zero Link leads nowhere. A terminal shows no links.
type Link struct {
	View string
	// params has names and values in turn. They are encoded only if the link is shown.
	params []string
	// Addr is the block that the parameter "expr" should give. If it does not, as
	// a shortened path does not, the link goes by this address instead.
	Addr core.Addr
	// Tentative says that there is no link unless "expr" is an expression.
	Tentative bool
}

// ViewLink leads to a view. Its parameters come in pairs, and empty ones are left out.
func ViewLink(view string, params ...string) Link { return Link{View: view, params: params} }

// With returns the link with one more parameter.
func (l Link) With(name, value string) Link {
	l.params = append(slices.Clip(l.params), name, value)
	return l
}

func (l Link) query() url.Values {
	query := url.Values{}
	for pair := range slices.Chunk(l.params, 2) {
		if pair[1] != "" {
			query.Add(pair[0], pair[1])
		}
	}
	return query
}

// ValueLink leads to the value of an expression.
func ValueLink(expr string) Link { return ViewLink("value", "expr", expr) }

// NameLink leads to the value of a name, if that is an expression. The name of a root may not be.
func NameLink(name string) Link {
	link := ValueLink(name)
	link.Tentative = true
	return link
}

// BlockLink leads to a block, by its path where that is an expression for it.
func BlockLink(path string, addr core.Addr) Link {
	if addr == 0 {
		return Link{}
	}
	link := ValueLink(path)
	link.Addr = addr
	return link
}

// BlockOf returns the address of a value's block, or 0. What only wraps another
// value, as Bytes.of_string does, has none of its own.
func BlockOf(v value.Value) core.Addr { return cmp.Or(v.Addr, v.Unboxed().Addr) }

// EntryLink leads to an entry of the dominator tree. The path says which; the id is only a short cut.
func EntryLink(path, id string) Link { return ViewLink("memory", "at", path, "id", id) }

// URL returns the link as the explorer's router reads it, or "".
func (l Link) URL() string {
	if l.View == "" {
		return ""
	}
	return strings.TrimSuffix("#/"+l.View+"?"+l.query().Encode(), "?")
}

// To returns the text with a link.
func (s Styled) To(link Link) Styled {
	s.link = link
	return s
}

// A Mention is a name within a longer text, and where it leads.
type Mention struct {
	Text string
	Link Link
}

// With returns the text with a link at the first whole occurrence of each mention.
func (s Styled) With(mentions ...Mention) Styled {
	s.mentions = mentions
	return s
}

// cut divides text around the first occurrence of a mention that is not part of a longer name.
func (m Mention) cut(text string) (before, after string, found bool) {
	isName := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '\'' }
	for from := 0; m.Text != ""; {
		i := strings.Index(text[from:], m.Text)
		if i < 0 {
			break
		}
		before, after = text[:from+i], text[from+i+len(m.Text):]
		previous, _ := utf8.DecodeLastRuneInString(before)
		next, _ := utf8.DecodeRuneInString(strings.TrimPrefix(after, "."))
		if !isName(previous) && previous != '.' && !isName(next) {
			return before, after, true
		}
		from += i + 1
	}
	return text, "", false
}

// Aside adds a list of addresses that only the explorer has room for.
func (p *Page) Aside(title string, addrs []core.Addr) {
	if doc := p.document(); doc != nil && len(addrs) > 0 {
		doc.add(Block{Kind: "aside", Spans: []Span{{Text: title}}, Addrs: addrs})
	}
}
