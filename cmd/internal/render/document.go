package render

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/lazy"
)

// A Document is a report as the explorer shows it. It is made by the code that
// writes the report for a terminal, so the two have the same words and notes.
type Document struct {
	// Sections are what blank lines divide on a terminal.
	Sections []Section `json:"sections"`
	Notes    [][]Span  `json:"notes"`
}

// A Section is a run of blocks. Alarm says that it has something in red.
type Section struct {
	Blocks []Block `json:"blocks"`
	Alarm  bool    `json:"alarm,omitempty"`
}

// A Block is a "line" whose spaces matter, a "paragraph", a "table" or an "aside".
type Block struct {
	Kind   string `json:"kind"`
	Indent int    `json:"indent,omitempty"`
	Spans  []Span `json:"spans,omitempty"`
	// Source is the number and text of the source line that a line names, if that was found.
	Source string `json:"source,omitempty"`

	// Layout has a letter for each column: l aligns it left, r right.
	Layout  string   `json:"layout,omitempty"`
	Heading []string `json:"heading,omitempty"`
	Rows    []Row    `json:"rows,omitempty"`

	Addrs []core.Addr `json:"addrs,omitempty"`
}

// A Row is a row of a table, Depth deep in a tree.
type Row struct {
	Cells  [][]Span `json:"cells"`
	Depth  int      `json:"depth,omitempty"`
	Source string   `json:"source,omitempty"`
}

// A Span is a run of text.
type Span struct {
	Text  string `json:"text"`
	Style string `json:"style,omitempty"`
	Link  string `json:"link,omitempty"`
	// More marks the words that tell a terminal's user how to see the rest of a list.
	More bool `json:"more,omitempty"`
	// Code marks the name of a command or a flag.
	Code bool `json:"code,omitempty"`
	// Absent marks an address at which the target has no memory.
	Absent bool `json:"absent,omitempty"`
}

// A Resolver answers what a document needs to ask of the target. Any function may be nil.
type Resolver struct {
	// Gives reports whether an expression gives the block at an address, or any value if that is 0.
	Gives func(expr string, addr core.Addr) bool
	// Readable reports whether there is memory at an address. No link leads where there is none.
	Readable func(addr core.Addr) bool
	// Source returns a line of a source file, or "".
	Source func(file string, line int) string
}

// NewDocument lays out a report in some columns. The notes are those that its command made while it ran.
func NewDocument(ctx context.Context, report Report, notes []string, width int, r Resolver) (Document, error) {
	b := &documentBuilder{Resolver: r, started: map[string]bool{}}
	p := &Page{Width: width, ctx: ctx, w: b, out: bufio.NewWriter(b), doc: b, notes: notes}
	err := p.Text(report)
	if b.line.Len() > 0 {
		b.endLine()
	}
	b.endSection()
	doc := Document{Sections: append([]Section{}, b.sections...), Notes: [][]Span{}}
	for _, note := range p.notes {
		doc.Notes = append(doc.Notes, b.spans(Plain(note)))
	}
	return doc, err
}

// document returns the page's document once it has all that was written, or nil for a terminal.
func (p *Page) document() *documentBuilder {
	if p.doc != nil {
		p.Fail(p.out.Flush())
	}
	return p.doc
}

// A documentBuilder receives what a page would write to a terminal.
type documentBuilder struct {
	Resolver
	started  map[string]bool // the positions at which paths have started
	sections []Section
	section  Section
	line     bytes.Buffer
	styled   []Styled // those in line, each of which is a NUL, its index and a NUL
}

// mark returns what stands for s in a line. The target's text cannot hold a NUL, being escaped.
func (b *documentBuilder) mark(s Styled) string {
	b.styled = append(b.styled, s)
	return "\x00" + strconv.Itoa(len(b.styled)-1) + "\x00"
}

func (b *documentBuilder) Write(text []byte) (int, error) {
	for line := range bytes.Lines(text) {
		rest, ends := bytes.CutSuffix(line, []byte("\n"))
		b.line.Write(rest)
		if ends {
			b.endLine()
		}
	}
	return len(text), nil
}

func (b *documentBuilder) endLine() {
	var spans []Span
	for i, part := range strings.Split(b.line.String(), "\x00") {
		s := Plain(part)
		if n, err := strconv.Atoi(part); i%2 == 1 && err == nil {
			s = b.styled[n]
		}
		spans = append(spans, b.spans(s)...)
	}
	b.line.Reset()
	if len(spans) == 0 {
		b.endSection()
		return
	}
	block := Block{Kind: "line", Spans: spans, Source: b.source(spans, true)}
	text := strings.TrimLeft(spans[0].Text, " ")
	block.Indent, spans[0].Text = len(spans[0].Text)-len(text), text
	// A line that starts dim starts with a label, and is aligned with those around it.
	if block.Indent == 0 && spans[0].Style != "dim" {
		block.Kind = "paragraph"
		spans[0].Text = paddedLabel().ReplaceAllString(spans[0].Text, "$1")
	}
	b.add(block)
}

func (b *documentBuilder) add(block Block) { b.section.Blocks = append(b.section.Blocks, block) }

func textOf(spans []Span) string {
	var text strings.Builder
	for _, s := range spans {
		text.WriteString(s.Text)
	}
	return text.String()
}

func (b *documentBuilder) endSection() {
	if b.section.Blocks != nil {
		b.sections = append(b.sections, b.section)
	}
	b.section = Section{}
}

// table adds a table. A cell that starts with spaces makes its row that much deeper.
func (b *documentBuilder) table(layout string, heading []string, rows [][]Styled) {
	block := Block{Kind: "table", Layout: layout, Heading: heading}
	previous := ""
	for _, cells := range rows {
		var row Row
		for _, cell := range cells {
			text := strings.TrimLeft(cell.text, " ")
			row.Depth, cell.text = row.Depth+(len(cell.text)-len(text))/2, text
			spans := b.spans(cell)
			row.Cells = append(row.Cells, append([]Span{}, spans...))
			row.Source = cmp.Or(row.Source, b.source(spans, false))
		}
		if row.Source == previous { // rows that follow each other often name the same line
			row.Source = ""
		} else {
			previous = row.Source
		}
		block.Rows = append(block.Rows, row)
	}
	b.add(block)
}

// These patterns match a string literal first, so that nothing inside one is taken for our own words.
const literal = `"(?:[^"\\]|\\.)*"?`

var (
	active   = lazy.Regexp(literal + `|\+0x[0-9a-f]+|\b0x[0-9a-f]{6,}\b|` + showAll + `|\B--[a-z][a-z-]+|` + commandLine + `|` + advice)
	position = lazy.Regexp(literal + `|([\w./-]+\.ml):~?(\d+)(\) ›)?`)
)

const (
	showAll     = "--limit 0 shows all"
	commandLine = "`camlscope [^`]+`"
	// advice matches a command that the reader is sent to. Its name is the one group that matches.
	advice = `\b(top|why|stack|tasks|diff|memory) (?:says|shows|names|of two|command)\b|\brun (verify)\b`
)

// commandViews has the view that shows what a command does.
var commandViews = map[string]string{"top": "memory", "stack": "stacks", "tasks": "tasks", "memory": "resident", "verify": "verify"}

// paddedLabel matches the spaces that align a figure on a terminal, which cannot in a proportional font.
var paddedLabel = lazy.Regexp(`^(\w+: ) +`)

var styles = map[string]string{"1": "bold", "2": "dim", "1;31": "red", "33": "yellow"}

// spans divides text at its mentions, and the rest at its addresses unless it has a link.
func (b *documentBuilder) spans(s Styled) (spans []Span) {
	if s.text == "" {
		return nil
	}
	for i, m := range s.mentions {
		before, after := s, s
		var found bool
		before.text, after.text, found = m.cut(s.text)
		if found && b.url(m.Link) != "" {
			before.mentions, after.mentions = s.mentions[i+1:], s.mentions[i+1:]
			return slices.Concat(b.spans(before), b.spans(Styled{sgr: s.sgr, text: m.Text, link: m.Link}), b.spans(after))
		}
	}
	text, style := value.Safe(s.text), styles[s.sgr]
	b.section.Alarm = b.section.Alarm || style == "red"
	if url := b.url(s.link); url != "" {
		return []Span{{Text: text, Style: style, Link: url}}
	}
	done := 0
	add := func(end int, span Span) {
		if end > done {
			span.Text, span.Style, done = text[done:end], style, end
			spans = append(spans, span)
		}
	}
	for _, at := range active().FindAllStringSubmatchIndex(text, -1) {
		command, end := max(at[2], at[4]), max(at[3], at[5])
		switch match := text[at[0]:at[1]]; {
		case command >= 0:
			add(command, Span{})
			add(end, Span{Code: true, Link: ViewLink(commandViews[text[command:end]]).URL()})
		case match[0] == '0':
			addr, _ := strconv.ParseUint(match, 0, 64) // one that is too long has no memory either
			url := b.url(BlockLink("", core.Addr(addr)))
			add(at[0], Span{})
			add(at[1], Span{Link: url, Absent: url == ""})
		case match[0] == '`':
			add(at[0], Span{})
			done++
			add(at[1]-1, Span{Code: true})
			done++
		case match[0] == '-':
			add(at[0], Span{})
			add(at[1], Span{More: match == showAll, Code: match != showAll})
		}
	}
	add(len(text), Span{})
	return spans
}

func (b *documentBuilder) url(link Link) string {
	expr := link.query().Get("expr")
	switch {
	case link.Addr != 0 && b.Readable != nil && !b.Readable(link.Addr):
		return ""
	case link.Addr == 0 && !link.Tentative, expr != "" && b.Gives != nil && b.Gives(expr, link.Addr):
		return link.URL()
	case link.Tentative:
		return ""
	}
	return ValueLink(link.Addr.String()).URL()
}

// source returns the number and text of the first source line that spans name. Many paths
// start at the same function, so that counts only if pathStart is set, and only the first time.
func (b *documentBuilder) source(spans []Span, pathStart bool) string {
	if b.Source == nil {
		return ""
	}
	for _, match := range position().FindAllStringSubmatch(textOf(spans), -1) {
		line, err := strconv.Atoi(match[2])
		if err != nil || match[3] != "" && (!pathStart || b.started[match[0]]) {
			continue
		}
		b.started[match[0]] = true
		text := strings.Join(strings.Fields(b.Source(match[1], line)), " ")
		if text == "" {
			return ""
		}
		return match[2] + " │ " + value.Safe(text)
	}
	return ""
}
