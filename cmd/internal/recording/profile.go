package recording

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/camlscope/camlscope/decode/value"
)

// An Event is what a profile measures.
type Event string

// The events.
const (
	CPU   Event = "cpu"
	Wall  Event = "wall"
	Alloc Event = "alloc"

	// These are only read from files.
	Retained Event = "retained"
	Counted  Event = "count" // the file does not say of what
)

// Amount writes a value in the event's unit.
func (e Event) Amount(n int64) string {
	switch d := time.Duration(n); {
	case e == Alloc || e == Retained:
		return value.Bytes(n)
	case e == Counted:
		return value.Count(n)
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	default:
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
}

// A Profile is a finished recording, or the part of one that has been taken so far.
type Profile struct {
	Event   Event
	Program string
	Start   time.Time
	// Duration is how long the recording ran, and Period the time between samples.
	Duration, Period time.Duration
	Stacks           []Stack
	Counts
	// Notes says what the figures leave out, and where they are in doubt.
	Notes []string
}

// Counts says how many samples were taken, and how many are flawed.
type Counts struct {
	Samples int64 `json:"samples"`
	// Lost samples are not among Samples.
	Lost int64 `json:"lost"`
	// Truncated samples do not reach their thread's start.
	Truncated int64 `json:"truncated"`
	// Late samples were read in part after their thread had run on.
	Late int64 `json:"late"`
	// Shortened samples have lost their middle frames, to bound our memory.
	Shortened int64 `json:"shortened"`
}

// A Stack is the samples that have the same frames and labels.
type Stack struct {
	// Frames is innermost first.
	Frames []*Frame
	Labels
	Samples int64
	// Value is nanoseconds, or bytes allocated. Of those, Survived outlived their first collection.
	Value, Survived int64
}

// Labels say where a sample was taken. What does not apply is left zero.
type Labels struct {
	Thread     int
	ThreadName string
	Domain     string
	Collector  string // the collector's work, such as "minor"
	Wait       string // what the thread was waiting for
	Late       bool
}

// A Frame is a line of a function. The stacks of a profile share their frames.
type Frame struct {
	Function, File string
	Line           int
	Kind           FrameKind
	// Approximate reports that the line is only one nearby.
	Approximate bool
	// Inlined reports that the call was compiled into the next frame.
	Inlined bool
}

// A FrameKind says whose code a frame runs.
type FrameKind string

// The kinds of frame.
const (
	Own     FrameKind = "own"     // the program's, in its language
	Library FrameKind = "library" // an installed library's, in that language
	Native  FrameKind = "native"  // C and the like, the runtime included
	Marker  FrameKind = "marker"  // no code: a remark in brackets, such as [truncated]
)

// managed reports whether the frame is in the program's language.
func (f *Frame) managed() bool { return f.Kind == Own || f.Kind == Library }

// Position returns the frame's line as in "server.ml:12", or "server.ml:~12" for
// an approximate one. It is "" if there is none.
func (f *Frame) Position() string {
	switch {
	case f.File == "" || f.Line == 0:
		return ""
	case f.Approximate:
		return fmt.Sprintf("%s:~%d", f.File, f.Line)
	}
	return fmt.Sprintf("%s:%d", f.File, f.Line)
}

// functions returns the names of a stack's frames, outermost first.
func (s *Stack) functions() []string {
	names := make([]string, 0, len(s.Frames))
	for _, f := range slices.Backward(s.Frames) {
		names = append(names, f.Function)
	}
	return names
}

// flaws puts the flaws of a recording into words.
func (c Counts) flaws() (notes []string) {
	add := func(n int64, text string) {
		if n > 0 {
			notes = append(notes, fmt.Sprintf("%d of %d samples %s", n, c.Samples+c.Lost, text))
		}
	}
	add(c.Lost, "were lost, since they were not read in time; a lower --rate helps")
	add(c.Truncated, "do not reach their thread's start, and stand under "+truncatedMarker)
	add(c.Late, "were read in part after their thread had run on, so their outer frames may be those of a later call")
	add(c.Shortened, "lost their middle frames, to bound the size of the profile")
	return notes
}

// The names of markers.
const (
	truncatedMarker = "[truncated]"
	shortenedMarker = "[frames left out]"
	kernelMarker    = "[kernel]"
	unseenMarker    = "[site not seen]"
)

func isMarker(function string) bool { return strings.HasPrefix(function, "[") }
