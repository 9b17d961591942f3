package record

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/recording"
	"github.com/camlscope/camlscope/cmd/internal/render"
)

// What a terminal is sent for the live table.
const (
	enterScreen = "\x1b[?1049h\x1b[?7l" // the alternate screen, without wrapping
	leaveScreen = "\x1b[?7h\x1b[?1049l"
	home        = "\x1b[H"
	clearLine   = "\x1b[K"
	clearBelow  = "\x1b[J"
)

// recordLive is record that, on a terminal, redraws its table every second.
func (r *request) recordLive(ctx context.Context, s *cli.Session, pid int) (render.Report, error) {
	screen, ok := s.Streams.Out.(*os.File)
	if !ok || !isTerminal(screen) || os.Getenv("TERM") == "dumb" {
		return r.record(ctx, s, pid)
	}
	r.Watch = func(p *recording.Profile) { draw(ctx, screen, p) }
	r.WatchEvery = time.Second
	fmt.Fprint(screen, enterScreen, home, "Recording; Ctrl-C ends it.")
	defer fmt.Fprint(screen, leaveScreen)
	return r.record(ctx, s, pid)
}

// draw fills the screen with as many rows as fit.
func draw(ctx context.Context, screen *os.File, p *recording.Profile) {
	const headings, tables, fewest = 12, 2, 3
	_, height, _ := term.GetSize(int(screen.Fd()))
	var text bytes.Buffer
	page := render.NewPage(ctx, &text, screen)
	report := NewReport(p, max((height-headings)/tables, fewest))
	report.live = true
	_ = page.Text(report) // a buffer takes everything
	lines := strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	fmt.Fprint(screen, home, strings.Join(cli.FirstOf(lines, height), clearLine+"\r\n"), clearLine, clearBelow)
}
