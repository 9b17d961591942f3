package crash

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/command/dump"
	"github.com/camlscope/camlscope/cmd/internal/command/inspect"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/stack"
)

// Run returns the run command.
func Run() *cli.Command {
	return &cli.Command{
		Name:    "run",
		Args:    "-- PROGRAM [ARG...]",
		Summary: "Run a program, and diagnose it if it crashes",
		Help: `Run a program with its own input, output and exit status. If a signal such as
SIGSEGV or SIGABRT ends it, save a snapshot whatever the system's core settings
are, and show its stacks and what verify finds. The exit status is then 128 plus
the signal's number, as in a shell.

Signals that the program or its runtime handles, such as a stack overflow, pass
through. Its threads and what it execs are followed, but not what it forks: run
the executable itself, not a build tool or a script that starts it.`,
		Examples:   []string{"run -- ./server.exe --port 8080", "run -o crash.core.zst -- ./tests.exe"},
		Standalone: true,
		OwnSignals: true,
		Flags: func(flags *pflag.FlagSet) cli.Action {
			flags.SetInterspersed(false)
			output := flags.StringP("output", "o", "", "save the snapshot in `FILE` (default PROGRAM.PID.core)")
			return func(ctx context.Context, s *cli.Session, args []string) (render.Report, error) {
				return supervise(ctx, s, args, *output)
			}
		},
	}
}

func supervise(ctx context.Context, s *cli.Session, args []string, output string) (render.Report, error) {
	// A crash may take hours to come, so a bad folder must not wait for it.
	if _, err := os.Stat(filepath.Dir(output) + "/."); err != nil {
		return nil, fmt.Errorf("cannot save a snapshot in %s: %w", filepath.Dir(output), errors.Unwrap(err))
	}
	outcome, err := runToEnd(s, args)
	switch {
	case err != nil && outcome.Signal == nil:
		return nil, err
	case err != nil:
		s.Notef("%v", err)
	}
	if outcome.Crash == nil {
		if outcome.Status == 0 {
			return nil, nil
		}
		return nil, cli.ExitStatus(outcome.Status)
	}
	defer outcome.Crash.Close()
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	s.Use(outcome.Crash, nil)
	if output == "" {
		output = fmt.Sprintf("%s.%d.core", filepath.Base(s.Process().Executable().Path), s.Process().PID())
	}
	return diagnoseCrash(ctx, s, outcome, output), nil
}

// runToEnd passes on the signals that ask a program to stop. Those from the
// terminal reach it by themselves, and must not end its supervisor first.
func runToEnd(s *cli.Session, args []string) (core.Outcome, error) {
	forward, ignore := make(chan os.Signal, 4), make(chan os.Signal, 1)
	signal.Notify(forward, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(forward)
	defer signal.Stop(ignore)
	// One that is ignored, as under nohup, must stay so for the program.
	for sig, to := range map[os.Signal]chan os.Signal{syscall.SIGHUP: forward, os.Interrupt: ignore, syscall.SIGQUIT: ignore} {
		if !signal.Ignored(sig) {
			signal.Notify(to, sig)
		}
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.Streams.In, s.Streams.Out, s.Streams.Err
	return core.Run(cmd, forward, s.Options())
}

// diagnoseCrash does what it can: a step that fails becomes a note.
func diagnoseCrash(ctx context.Context, s *cli.Session, outcome core.Outcome, output string) runReport {
	report := runReport{Signal: outcome.Signal.Name, Status: outcome.Status}
	if _, err := dump.Save(ctx, s, output); err != nil {
		s.Notef("no snapshot: %v", err)
	} else {
		report.Snapshot = output
	}
	stacks, err := lang.Stacks(ctx, s.Process(), s.Runtimes(), stack.Options{NoFibers: true})
	if err != nil {
		stacks = stack.Native(s.Process())
	}
	report.Stack = inspect.StackReport{Report: stacks}
	if findings, err := check(ctx, s); err != nil {
		s.Notef("the heap was not verified: %v", err)
	} else {
		report.Verify = &findings
	}
	return report
}

type runReport struct {
	Signal   string              `json:"signal"`
	Status   int                 `json:"status"`
	Snapshot string              `json:"snapshot,omitempty"`
	Stack    inspect.StackReport `json:"stack"`
	Verify   *verifyReport       `json:"verify,omitempty"`
}

func (r runReport) ExitStatus() int { return r.Status }

func (r runReport) WriteText(p *render.Page) {
	p.Printf("%s\n\n", render.Red("The program was killed by "+r.Signal+"."))
	r.Stack.WriteText(p)
	if r.Verify != nil {
		p.Printf("\n")
		r.Verify.WriteText(p)
	}
	if r.Snapshot != "" {
		p.Printf("\nThe snapshot is %s; explore it with: camlscope shell %s\n", render.Bold(r.Snapshot), r.Snapshot)
	}
}
