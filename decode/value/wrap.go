package value

import (
	"cmp"
	"io"
	"math"
	"strings"
	"unicode/utf8"
)

// A wrapper breaks nested groups of text into lines. It follows Oppen
// ("Prettyprinting", 1980) in looking ahead by at most a line, so its time is
// linear and it holds next to nothing of the output.
type wrapper struct {
	w     io.Writer
	buf   []byte
	err   error
	width int

	queue  []token // not yet laid out, from queue[head] on
	head   int
	queued int // their columns

	column int
	line   int
	groups []group // the open ones, inside one that stands for the page
}

type tokenKind uint8

const (
	textToken  tokenKind = iota
	spaceToken           // a space, or a line break
	fillToken            // opens a group that breaks only where it must
	stackToken           // opens a group that breaks at every space or at none
	endToken
)

type token struct {
	kind    tokenKind
	text    string
	columns int
}

type group struct {
	indent int
	broken bool // every space is a line break
	line   int  // on which the current item began
}

func newWrapper(w io.Writer, width int) *wrapper {
	return &wrapper{w: w, width: cmp.Or(width, math.MaxInt), groups: []group{{}}}
}

func (w *wrapper) text(s string) {
	if s != "" {
		w.add(token{textToken, s, utf8.RuneCountInString(s)})
	}
}

func (w *wrapper) space() { w.add(token{spaceToken, " ", 1}) }
func (w *wrapper) end()   { w.add(token{kind: endToken}) }

func (w *wrapper) begin(stacked bool) {
	if stacked {
		w.add(token{kind: stackToken})
	} else {
		w.add(token{kind: fillToken})
	}
}

// add queues t, then lays out each token that has more than a line behind it:
// nothing further can change where that one goes.
func (w *wrapper) add(t token) {
	const batch = 1 << 10
	if w.width == math.MaxInt {
		w.write(t.text, 0)
		return
	}
	w.queue = append(w.queue, t)
	w.queued += t.columns
	for w.head < len(w.queue) && w.queued-w.queue[w.head].columns > w.width {
		w.layOutNext()
	}
	if w.head > batch {
		w.queue, w.head = w.queue[:copy(w.queue, w.queue[w.head:])], 0
	}
}

func (w *wrapper) flush() error {
	for w.head < len(w.queue) {
		w.layOutNext()
	}
	w.drain()
	return w.err
}

func (w *wrapper) layOutNext() {
	t := w.queue[w.head]
	w.head++
	w.queued -= t.columns
	switch t.kind {
	case textToken:
		w.write(t.text, t.columns)
	case fillToken, stackToken:
		// Items line up under the first, unless that leaves them too little room.
		indent := w.column
		if indent > w.width/3 {
			indent = min(w.groups[len(w.groups)-1].indent+2, w.width/2)
		}
		w.groups = append(w.groups, group{indent, t.kind == stackToken && !w.fits(0, 1), w.line})
	case endToken:
		w.groups = w.groups[:len(w.groups)-1]
	case spaceToken:
		g := &w.groups[len(w.groups)-1]
		if g.broken || g.line != w.line || !w.fits(1, 0) {
			w.line++
			w.write("\n"+strings.Repeat(" ", g.indent), 0)
			w.column, g.line = g.indent, w.line
		} else {
			w.write(" ", 1)
		}
	}
}

// fits reports whether the line has room for columns more and for what is
// queued, up to the first space that lies outside depth open groups.
func (w *wrapper) fits(columns, depth int) bool {
	room := w.width - w.column - columns
	for _, t := range w.queue[w.head:] {
		switch t.kind {
		case fillToken, stackToken:
			depth++
		case endToken:
			depth--
		case spaceToken:
			if depth <= 0 {
				return true
			}
		case textToken:
		}
		room -= t.columns
		if room < 0 {
			return false
		}
	}
	return true
}

func (w *wrapper) write(s string, columns int) {
	const bufferSize = 32 << 10
	w.buf = append(w.buf, s...)
	w.column += columns
	if len(w.buf) >= bufferSize {
		w.drain()
	}
}

func (w *wrapper) drain() {
	if w.err == nil {
		_, w.err = w.w.Write(w.buf)
	}
	w.buf = w.buf[:0]
}
