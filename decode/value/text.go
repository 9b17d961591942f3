package value

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
)

// WriteText writes v in its language's syntax, with no final newline. Lines
// are wrapped at width columns, or not at all if that is 0.
func WriteText(ctx context.Context, w io.Writer, v Value, limits Limits, width int) (Outcome, error) {
	return writeText(ctx, w, v, walker{limits: limits}, width)
}

func writeText(ctx context.Context, w io.Writer, v Value, walk walker, width int) (Outcome, error) {
	out := newWrapper(w, width)
	walk.visitor = textVisitor{out}
	outcome, err := walk.walk(ctx, v)
	if err != nil {
		return outcome, err
	}
	return outcome, out.flush()
}

// What counts as a screen or two.
const (
	screenLines = 60
	screenBytes = 4000
)

// narrowing lists the limits to try, until a value fits. Simply stopping at a
// budget would spend all of it on the first element.
var narrowing = []Limits{
	{Depth: 100, Length: 300}, {Depth: 20, Length: 100}, {Depth: 12, Length: 40}, {Depth: 8, Length: 20},
	{Depth: 6, Length: 10}, {Depth: 5, Length: 5}, {Depth: 4, Length: 3}, {Depth: 3, Length: 3},
	{Depth: 2, Length: 3}, {Depth: 1, Length: 3},
}

// WriteScreen is WriteText within the widest limits that keep v to a screen or two.
func WriteScreen(w io.Writer, v Value, width int) (Outcome, error) {
	text, outcome := fit(v, narrowing, width, screenBytes)
	_, err := w.Write(text)
	return outcome, err
}

// Summary returns v on one line of at most n bytes.
func Summary(v Value, n int) string {
	const dots = "..."
	// The start of a value says more than a row of "(...)" does.
	text, _ := fit(v, narrowing[:len(narrowing)-3], 0, n)
	if len(text) > n {
		return string(wholeRunes(text[:max(0, n-len(dots))])) + dots
	}
	return string(text)
}

// fit returns v within the first limits that keep it to size bytes and a screen
// or two of lines. If none does, it returns the start of the last try.
func fit(v Value, tries []Limits, width, size int) (text []byte, outcome Outcome) {
	for i, limits := range tries {
		out := boundedBuffer{size: size}
		// Values are a byte or more each, so Nodes only cuts short what is too long already.
		limits.Nodes = size + 1
		walk := walker{limits: limits, tuples: true, asides: int32(max(1, 3-i))}
		var err error
		outcome, err = writeText(context.Background(), &out, v, walk, width)
		text = out.text
		if err == nil {
			break
		}
	}
	return text, outcome
}

// A boundedBuffer refuses more than size bytes or a screen or two of lines.
type boundedBuffer struct {
	text []byte
	size int
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	b.text = append(b.text, p...)
	if len(b.text) > b.size || bytes.Count(b.text, []byte{'\n'}) >= screenLines {
		return 0, errors.New("too long")
	}
	return len(p), nil
}

type textVisitor struct{ out *wrapper }

func (t textVisitor) failed() error { return t.out.err }

func (t textVisitor) enter(c *Child, head string, parent *level) bool {
	v := &c.Value
	if parent != nil {
		t.separate(parent)
		if c.Label != "" && parent.syntax.Bind != "" {
			t.out.text(c.Label + parent.syntax.Bind)
		}
	}
	if v.Reason != "" && v.Kind != Invalid {
		t.out.text("(* " + strings.ReplaceAll(Safe(v.Reason), "*)", "* )") + " *) ")
	}
	enclosed := needsParentheses(v, parent)
	if enclosed {
		t.out.text("(")
	}
	t.out.text(head)
	if v.Syntax == nil || v.Children == nil {
		if enclosed {
			t.out.text(")")
		}
		return false
	}
	t.out.text(v.Syntax.Open)
	t.out.begin(v.Syntax.Fields)
	return true
}

func (t textVisitor) separate(l *level) {
	if l.shown > 0 {
		t.out.text(l.syntax.Sep)
		t.out.space()
	}
}

func (t textVisitor) leave(l *level) {
	if l.cut {
		t.separate(l)
		t.out.text("...")
		if n := l.omitted(); n > 0 && l.shown > 0 {
			t.out.text(" " + strconv.Itoa(n) + " more")
		}
	}
	t.out.text(l.syntax.Close)
	if l.enclosed {
		t.out.text(")")
	}
	t.out.end()
}
