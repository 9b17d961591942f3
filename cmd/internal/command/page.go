package command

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

	ctx    context.Context // of the command, for reports that decode as they write
	out    *bufio.Writer
	colour bool
	wraps  bool // a line longer than Width will be broken, as on a terminal
	err    error
	notes  []string // for standard error, after the report

	firstKey string // goes after the brace that opens a JSON report
}

// newPage returns a page that writes to w, and is laid out for screen.
func newPage(ctx context.Context, w, screen io.Writer) *Page {
	const plain, narrowest = 80, 20
	width, terminal := terminalWidth(screen)
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil {
		width = columns
	}
	if width < narrowest {
		width = plain
	}
	colour := terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return &Page{Width: width, ctx: ctx, out: bufio.NewWriter(w), colour: colour, wraps: terminal}
}

// Write writes text that is safe already, such as a rendered value.
func (p *Page) Write(b []byte) (int, error) {
	if rest, ok := bytes.CutPrefix(b, []byte("{")); ok && p.firstKey != "" {
		_, err := p.out.WriteString("{" + p.firstKey + string(rest))
		p.firstKey = ""
		p.fail(err)
		return len(b), err
	}
	n, err := p.out.Write(b)
	p.fail(err)
	return n, err
}

// fail keeps err, unless it is nil or not the first.
func (p *Page) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *Page) flush() error {
	p.fail(p.out.Flush())
	return p.err
}

// Printf is fmt.Printf, except that the arguments are escaped and may be styled.
func (p *Page) Printf(format string, args ...any) {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case styled:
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
func (p *Page) Paragraph(indent, text string) {
	const widest = 100
	line := ""
	for word := range strings.FieldsSeq(value.Safe(text)) {
		if line != "" && len(indent)+columns(line)+1+columns(word) > min(p.Width, widest) {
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

// A styled is text with a colour, which shows only on a terminal.
type styled struct{ sgr, text string }

func plain(s string) styled  { return styled{"", s} }
func bold(s string) styled   { return styled{"1", s} }
func dim(s string) styled    { return styled{"2", s} }
func red(s string) styled    { return styled{"1;31", s} }
func yellow(s string) styled { return styled{"33", s} }

func (p *Page) paint(s styled) string {
	if !p.colour || s.sgr == "" {
		return value.Safe(s.text)
	}
	return "\x1b[" + s.sgr + "m" + value.Safe(s.text) + "\x1b[0m"
}

func columns(s string) int { return utf8.RuneCountInString(s) }

// Table writes rows in aligned columns under a heading, which may be nil.
// The layout has a letter for each column: l aligns it left, r right.
func (p *Page) Table(layout string, heading []string, rows [][]string) {
	if heading != nil {
		rows = append([][]string{heading}, rows...)
	}
	widths := make([]int, len(layout))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], columns(value.Safe(cell)))
		}
	}
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			width := widths[i]
			if layout[i] == 'l' {
				width = -width
			}
			fmt.Fprintf(&line, "%*s  ", width, value.Safe(cell))
		}
		style := plain
		if n == 0 && heading != nil {
			style = dim
		}
		p.Printf("%s\n", style(strings.TrimRight(line.String(), " ")))
	}
}

// shorten cuts s to about width columns, but leaves enough to read.
func shorten(s string, width int) string {
	const least = 24
	if runes, width := []rune(s), max(width, least); len(runes) > width {
		return string(runes[:width-3]) + "..."
	}
	return s
}
