package render

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/camlscope/camlscope/decode/value"
)

// A Status shares standard error between notes and a progress bar.
type Status struct {
	w        io.Writer
	terminal bool

	mu    sync.Mutex
	task  string
	since time.Time
	bar   *progressbar.ProgressBar
}

// NewStatus returns a status line on w. It draws a bar only on a terminal.
func NewStatus(w io.Writer) *Status {
	_, terminal := terminalWidth(w)
	return &Status{w: w, terminal: terminal}
}

// terminalWidth returns the columns of w, if it is a terminal.
func terminalWidth(w io.Writer) (int, bool) {
	f, ok := w.(*os.File)
	if !ok {
		return 0, false
	}
	width, _, err := term.GetSize(int(f.Fd()))
	return width, err == nil
}

// Note writes a note.
func (s *Status) Note(text string) { s.Say("note: " + text) }

// Say writes lines of text that may quote the target.
func (s *Status) Say(text string) {
	s.Clear()
	for line := range strings.Lines(text) {
		_, _ = fmt.Fprintln(s.w, value.Safe(strings.TrimSuffix(line, "\n"))) // there is nowhere else to report it
	}
}

// Progress shows a bar for a task that has taken long enough to need one.
func (s *Status) Progress(task string, done, total int64) {
	const patience = 300 * time.Millisecond
	if !s.terminal {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if task != s.task || done == total {
		s.removeBar()
		s.task, s.since = task, time.Now()
	}
	if time.Since(s.since) < patience {
		return
	}
	if s.bar == nil {
		s.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(s.w), progressbar.OptionSetDescription(value.Safe(task)),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetPredictTime(false), progressbar.OptionSetWidth(20))
	}
	_ = s.bar.Set64(done) // a bar that cannot be drawn is no reason to stop
}

// Clear takes the bar off the screen, to make way for output.
func (s *Status) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removeBar()
}

func (s *Status) removeBar() {
	if s.bar != nil {
		_ = s.bar.Clear()
		s.bar = nil
	}
}
