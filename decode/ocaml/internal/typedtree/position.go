package typedtree

import "path"

// A Position is a place in the source as a frame table records it.
type Position struct {
	File string
	Line int
	// Start and End count from the start of Line, even if the code ends on a later one.
	Start, End int
}

// Before 5.2, a frame table has no room for larger columns than these.
const (
	maxStart = 0xff
	maxEnd   = 0x3ff
)

// Is reports whether p is the position of the span.
func (p Position) Is(s Span) bool {
	end := s.Column + s.End - s.Start
	return p.Line == s.Line && (p.Start == s.Column || p.Start == maxStart && s.Column > maxStart) &&
		(p.End == end || p.End == maxEnd && end > maxEnd) && path.Base(p.File) == path.Base(s.File)
}

// At returns the expressions at a position, outermost first. There are several where
// one stands for another, or a preprocessor has given them one place.
func (u *Unit) At(p Position) (found []*Expr) {
	for _, e := range u.lines()[p.Line] {
		if p.Is(e.Span) {
			found = append(found, e)
		}
	}
	return found
}

// OnLine returns the expressions that start on a line, of any file.
func (u *Unit) OnLine(line int) []*Expr { return u.lines()[line] }

func (u *Unit) indexLines() map[int][]*Expr {
	lines := map[int][]*Expr{}
	for _, f := range u.Funcs {
		f.Walk(func(e *Expr) { lines[e.Span.Line] = append(lines[e.Span.Line], e) })
	}
	return lines
}
