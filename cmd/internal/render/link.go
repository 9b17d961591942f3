package render

import (
	"cmp"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
)

// A Link is a place in the explorer. The zero Link leads nowhere. A terminal shows no links.
type Link struct {
	View   string
	Params url.Values
	// Addr is the block that the parameter "expr" should give. If it does not, as
	// a shortened path does not, the link goes by this address instead.
	Addr core.Addr
	// Tentative says that there is no link unless "expr" is an expression.
	Tentative bool
}

// ViewLink leads to a view. Its parameters come in pairs, and empty ones are left out.
func ViewLink(view string, params ...string) Link {
	link := Link{View: view, Params: url.Values{}}
	for i := 0; i+1 < len(params); i += 2 {
		if params[i+1] != "" {
			link.Params.Add(params[i], params[i+1])
		}
	}
	return link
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
	switch {
	case l.View == "":
		return ""
	case len(l.Params) == 0:
		return "#/" + l.View
	}
	return "#/" + l.View + "?" + l.Params.Encode()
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

// A Linked report says where its text leads. That is asked just before it is written.
type Linked interface {
	Report
	Links(p *Page)
}

// ShowsLinks reports whether links are worth making: only the explorer shows them.
func (p *Page) ShowsLinks() bool { return p.doc != nil }

// Link says that text leads somewhere, wherever it is from now on a whole cell,
// path or argument. An address needs no link.
func (p *Page) Link(text string, link Link) {
	if p.doc != nil && text != "" {
		p.doc.links[text] = link
	}
}

// Aside adds a list of addresses that only the explorer has room for.
func (p *Page) Aside(title string, addrs []core.Addr) {
	if p.doc == nil || len(addrs) == 0 {
		return
	}
	p.Fail(p.out.Flush())
	p.doc.add(Block{Kind: "aside", Spans: []Span{{Text: title}}, Addrs: addrs})
}
