package delveplug

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-delve/delve/pkg/config"
	"github.com/go-delve/delve/pkg/locspec"
	"github.com/go-delve/delve/pkg/terminal"
	"github.com/go-delve/delve/service/api"
	"github.com/mattn/go-colorable"
	"go.starlark.net/starlark"
	xterm "golang.org/x/term"

	"github.com/camlscope/camlscope/delveplug/internal/debugger"
)

//go:embed commands.star
var commandsScript []byte

// Terminal runs Delve's terminal on standard input and output until the user
// leaves it. However it ends, a process that was attached to runs on, with no
// breakpoint in it. Like the terminal itself, it takes over the program's
// signals and Starlark's built-in names, so call it once.
func Terminal(ctx context.Context, c Config) (err error) {
	if c.InitFile != "" {
		if _, err := os.Stat(c.InitFile); err != nil {
			return err
		}
	}
	settings, err := config.LoadConfig()
	if err != nil {
		c.Options.Observer.Notef("using Delve's default settings: %v", err)
	}
	c.Server.DebugInfoDirectories = append(c.Server.DebugInfoDirectories, settings.DebugInfoDirectories...)
	d, err := debugger.Start(ctx, c.debugger())
	if err != nil {
		return err
	}
	defer releaseOnSignal(d)()
	defer func() { err = errors.Join(err, d.Close()) }()

	d.Substitute = func(path string) string {
		var rules [][2]string
		for _, r := range settings.SubstitutePath { // `config` changes them
			rules = append(rules, [2]string{r.From, r.To})
		}
		return locspec.SubstitutePath(path, rules)
	}
	term := terminal.New(d, settings, c.Server.AttachPid != 0)
	term.InitFile = c.InitFile
	if !xterm.IsTerminal(int(os.Stdout.Fd())) || os.Getenv("NO_COLOR") != "" {
		term.RedirectTo(colorable.NewNonColorable(os.Stdout)) // Delve itself asks only TERM
	}
	if err := addCommands(ctx, term, d, c.Commands); err != nil {
		term.Close()
		return err
	}
	_, err = term.Run()
	return err
}

// releaseOnSignal lets go of the target before a signal ends this process,
// as when its terminal is closed. The result stops watching.
func releaseOnSignal(d *debugger.Debugger) (stop func()) {
	mode, modeErr := xterm.GetState(int(os.Stdin.Fd()))
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGPIPE)
	go func() {
		if _, ok := <-signals; !ok {
			return
		}
		// The terminal cannot be told to stop, and there may be no one to report to.
		_ = d.Release()
		if modeErr == nil {
			_ = xterm.Restore(int(os.Stdin.Fd()), mode)
		}
		os.Exit(1)
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}

// addCommands adds ocaml, catch and watch to the terminal. A Starlark script is
// Delve's one public way to do that.
func addCommands(ctx context.Context, term *terminal.Term, d *debugger.Debugger, commands Commands) error {
	builtin("camlscope_run", func(line string, frame int) (string, error) {
		return "", runCommand(ctx, d, commands, line, frame)
	})
	builtin("camlscope_catch", func(line string, _ int) (string, error) {
		names, condition, conditional := strings.Cut(" "+line, " if ")
		kind := debugger.Raised
		for _, flag := range []debugger.CatchKind{debugger.Uncaught, debugger.Own} {
			if rest, ok := strings.CutPrefix(names, " -"+string(flag)); ok {
				kind, names = flag, rest
			}
		}
		if conditional {
			condition = " if " + condition
		}
		return debugger.CatchSpec(kind, names) + condition, nil
	})
	builtin("camlscope_watch", func(line string, frame int) (string, error) { return watch(d, line, frame) })
	dir, err := os.MkdirTemp("", "camlscope")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	script := filepath.Join(dir, "commands.star")
	if err := os.WriteFile(script, commandsScript, 0o600); err != nil {
		return err
	}
	if err := terminal.DebugCommands(d).Call("source "+script, term); err != nil {
		return fmt.Errorf("adding the ocaml command: %w", err)
	}
	return nil
}

func builtin(name string, run func(line string, frame int) (string, error)) {
	starlark.Universe[name] = starlark.NewBuiltin(name, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		var line string
		var frame int
		if err := starlark.UnpackPositionalArgs(name, args, kwargs, 1, &line, &frame); err != nil {
			return nil, err
		}
		result, err := run(line, frame)
		return starlark.String(result), err
	})
}

// runCommand runs an ocaml command in a frame of the selected thread.
func runCommand(ctx context.Context, d *debugger.Debugger, commands Commands, line string, frame int) error {
	state, err := d.GetState()
	if err != nil {
		return err
	}
	stop, err := d.Select(state.CurrentThread.ID, frame)
	if err != nil {
		return err
	}
	return commands.Run(ctx, Stop{stop.Process, stop.Target, state.CurrentThread.ID}, line, os.Stdout, os.Stderr)
}

// watch is Delve's command, with -w for a default.
func watch(d *debugger.Debugger, line string, frame int) (string, error) {
	kinds := map[string]api.WatchType{"-r": api.WatchRead, "-w": api.WatchWrite, "-rw": api.WatchRead | api.WatchWrite}
	flag, expr, _ := strings.Cut(line, " ")
	if !strings.HasPrefix(flag, "-") {
		flag, expr = "-w", line
	}
	if kinds[flag] == 0 || strings.TrimSpace(expr) == "" {
		return "", errors.New("write: watch [-r|-w|-rw] <path>")
	}
	b, err := d.CreateWatchpoint(api.EvalScope{GoroutineID: -1, Frame: frame}, strings.TrimSpace(expr), kinds[flag])
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Watchpoint %d on [%s] set at %#x", b.ID, b.WatchExpr, b.Addr), nil
}
