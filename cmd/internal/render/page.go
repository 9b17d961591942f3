// Package render writes reports for people and as JSON. It keeps the target's
// text from driving the terminal.
package render

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/camlscope/camlscope/decode/value"
)

// A Page is where a report is written. It keeps the first error, so that
// reports need not check for any, and it escapes every string that it formats,
// so that the target's text cannot drive the terminal.
type Page struct {
	Width int // in columns

	ctx    context.Context
	w      io.Writer
	out    *bufio.Writer
	colour bool
	wraps  bool // a line longer than Width will be broken, as on a terminal
	err    error
	notes  []string         // for standard error, after the report
	doc    *documentBuilder // nil unless the page is for the explorer

	firstKey string // goes after the brace that opens a JSON report
}

// NewPage returns a page that writes to w, and is laid out for screen.
func NewPage(ctx context.Context, w, screen io.Writer) *Page {
	const usual, narrowest = 80, 20
	width, terminal := terminalWidth(screen)
	if n, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil {
		width = n
	}
	if width < narrowest {
		width = usual
	}
	colour := terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return &Page{Width: width, ctx: ctx, w: w, out: bufio.NewWriter(w), colour: colour, wraps: terminal}
}

// Context returns the command's context, for a report that decodes as it writes.
func (p *Page) Context() context.Context { return p.ctx }

// Notes returns what [Page.Notef] has added.
func (p *Page) Notes() []string { return p.notes }

// Write writes text that is safe already, such as a rendered value.
func (p *Page) Write(b []byte) (int, error) {
	if rest, ok := bytes.CutPrefix(b, []byte("{")); ok && p.firstKey != "" {
		_, err := p.out.WriteString("{" + p.firstKey + string(rest))
		p.firstKey = ""
		p.Fail(err)
		return len(b), err
	}
	n, err := p.out.Write(b)
	p.Fail(err)
	return n, err
}

// EscapeJSON says that the rest of the page is JSON, and makes that safe to show.
func (p *Page) EscapeJSON() {
	p.Fail(p.out.Flush())
	p.out.Reset(&jsonEscaper{w: p.w})
}

// OmitPartialKey says that the JSON on the page is the target's own data, to which nothing may be added.
func (p *Page) OmitPartialKey() { p.firstKey = "" }

// Fail keeps err, unless it is nil or not the first.
func (p *Page) Fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// Flush writes what is buffered, and returns the first error.
func (p *Page) Flush() error {
	p.Fail(p.out.Flush())
	return p.err
}

// Printf is fmt.Printf, except that the arguments are escaped and may be styled.
func (p *Page) Printf(format string, args ...any) {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case Styled:
			safe[i] = p.paint(arg)
		case string:
			safe[i] = value.Safe(arg)
		default:
			safe[i] = arg
		}
	}
	_, _ = fmt.Fprintf(p, format, safe...) // Write keeps the error
}

// Paragraph writes text wrapped to the page, with each line indented.
func (p *Page) Paragraph(indent, text string, mentions ...Mention) {
	const widest = 100
	if doc := p.document(); doc != nil {
		doc.add(Block{Kind: "paragraph", Indent: len(indent), Spans: doc.spans(Plain(text).With(mentions...))})
		return
	}
	line := ""
	for word := range strings.FieldsSeq(value.Safe(text)) {
		if line != "" && len(indent)+Columns(line)+1+Columns(word) > min(p.Width, widest) {
			p.Printf("%s%s\n", indent, line)
			line = ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	p.Printf("%s%s\n", indent, line)
}

// Notef adds a note, which goes to standard error after the report.
func (p *Page) Notef(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

// A Styled is text with a colour, which shows only on a terminal.
type Styled struct {
	sgr, text string
	link      Link
	mentions  []Mention
}

// Plain is text with no colour.
func Plain(s string) Styled { return Styled{text: s} }

// Bold is for what the reader looks for first.
func Bold(s string) Styled { return Styled{sgr: "1", text: s} }

// Dim is for headings and details.
func Dim(s string) Styled { return Styled{sgr: "2", text: s} }

// Red is for errors.
func Red(s string) Styled { return Styled{sgr: "1;31", text: s} }

// Yellow is for warnings.
func Yellow(s string) Styled { return Styled{sgr: "33", text: s} }

func (p *Page) paint(s Styled) string {
	if p.doc != nil {
		return p.doc.mark(s)
	}
	if !p.colour || s.sgr == "" {
		return value.Safe(s.text)
	}
	return "\x1b[" + s.sgr + "m" + value.Safe(s.text) + "\x1b[0m"
}

// Columns returns the width of s on a terminal.
func Columns(s string) int { return utf8.RuneCountInString(s) }

// Cells returns texts as plain cells.
func Cells(texts ...string) []Styled {
	cells := make([]Styled, len(texts))
	for i, text := range texts {
		cells[i] = Plain(text)
	}
	return cells
}

// CellsTo is [Cells] for a row whose last cell has a link.
func CellsTo(link Link, texts ...string) []Styled {
	cells := Cells(texts...)
	cells[len(cells)-1].link = link
	return cells
}

// Table writes rows in aligned columns under a heading, which may be nil.
// The layout has a letter for each column: l aligns it left, r right.
func (p *Page) Table(layout string, heading []string, rows [][]Styled) {
	if doc := p.document(); doc != nil {
		doc.table(layout, heading, rows)
		return
	}
	if heading != nil {
		rows = append([][]Styled{Cells(heading...)}, rows...)
	}
	widths := make([]int, len(layout))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], Columns(value.Safe(cell.text)))
		}
	}
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			width := widths[i]
			if layout[i] == 'l' {
				width = -width
			}
			fmt.Fprintf(&line, "%*s  ", width, value.Safe(cell.text))
		}
		style := Plain
		if n == 0 && heading != nil {
			style = Dim
		}
		p.Printf("%s\n", style(strings.TrimRight(line.String(), " ")))
	}
}

// Shorten cuts s to about width columns, but leaves enough to read.
func Shorten(s string, width int) string {
	const least = 24
	if runes, width := []rune(s), max(width, least); len(runes) > width {
		return string(runes[:width-3]) + "..."
	}
	return s
}
