package explore

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-delve/liner"
	"github.com/spf13/pflag"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
)

// Shell is the shell command.
var Shell = &cli.Command{
	Name:    "shell",
	Args:    "TARGET",
	Summary: "Run commands on one target, keeping the analysis between them",
	Help: `Read commands, without their TARGET, until "quit" or the end of input. Tab
completes commands, flags and names, and Ctrl-C stops a long command.

A live process is paused once, while its memory is copied, and then runs on:
the shell sees it as it was at that instant.

Commands can also be piped in. The exit status is then that of the last one to fail.`,
	Examples:   []string{"shell core", "shell 4242 < commands.txt"},
	Needs:      cli.SettledHeap,
	Standalone: true, OwnSignals: true, NoReport: true,
	Flags: func(*pflag.FlagSet) cli.Action { return runShell },
}

func runShell(ctx context.Context, s *cli.Session, _ []string) (render.Report, error) {
	if err := s.KeepTarget(ctx); err != nil {
		return nil, err
	}
	if in, ok := s.Streams.In.(*os.File); ok && term.IsTerminal(int(in.Fd())) {
		return nil, interact(ctx, s)
	}
	return nil, runScript(ctx, s)
}

// shellLine runs one line, and reports its failure to the user.
func shellLine(ctx context.Context, s *cli.Session, line string) (status int, quit bool) {
	line = strings.TrimSpace(line)
	switch {
	case line == "quit" || line == "exit":
		return 0, true
	case line == "" || line[0] == '#':
		return 0, false
	}
	return s.RunLine(ctx, line), false
}

func runScript(ctx context.Context, s *cli.Session) error {
	const longestLine = 1 << 20
	lines := bufio.NewScanner(transform.NewReader(s.Streams.In, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, longestLine)
	var failure error
	for lines.Scan() {
		status, quit := shellLine(ctx, s, lines.Text())
		if quit {
			break
		}
		if status != 0 {
			failure = cli.ExitStatus(status)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line is longer than the limit of %d MiB; give one command to a line", longestLine>>20)
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("reading commands, one to a line: %w", err)
	}
	return failure
}

func interact(ctx context.Context, s *cli.Session) error {
	editor := liner.NewLiner()
	defer editor.Close()
	editor.SetCtrlCAborts(true)
	editor.SetTabCompletionStyle(liner.TabPrints)
	editor.SetCompleter(func(line string) (endings []string) {
		_ = s.Guard(func() error { // the next command reports it
			endings = s.Complete(line)
			return nil
		})
		return endings
	})
	defer keepHistory(editor)()
	s.Say(`Type "help" for the commands, and "quit" to leave.`)
	for {
		line, err := editor.Prompt("(camlscope) ")
		switch {
		case errors.Is(err, liner.ErrPromptAborted):
			continue
		case errors.Is(err, io.EOF):
			s.Say("\n")
			return nil
		case err != nil:
			return err
		}
		if strings.TrimSpace(line) != "" {
			editor.AppendHistory(line)
		}
		if _, quit := shellLine(ctx, s, line); quit {
			return nil
		}
	}
}

// keepHistory loads the editor's history, and returns the function that saves
// it. History is a convenience, so a failure of either is passed over.
func keepHistory(editor *liner.State) (save func()) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return func() {}
	}
	path := filepath.Join(dir, "camlscope", "history")
	if old, err := os.ReadFile(path); err == nil {
		_, _ = editor.ReadHistory(bytes.NewReader(old))
	}
	return func() {
		var history bytes.Buffer
		_, _ = editor.WriteHistory(&history)
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		_ = os.WriteFile(path, history.Bytes(), 0o600)
	}
}
