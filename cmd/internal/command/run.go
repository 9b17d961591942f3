package command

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

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/stack"
)

func runCommand() *Command {
	return &Command{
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
		Flags: func(flags *pflag.FlagSet) Action {
			flags.SetInterspersed(false)
			output := flags.StringP("output", "o", "", "save the snapshot in `FILE` (default PROGRAM.PID.core)")
			return func(ctx context.Context, s *Session, args []string) (Report, error) {
				return s.supervise(ctx, args, *output)
			}
		},
	}
}

func (s *Session) supervise(ctx context.Context, args []string, output string) (Report, error) {
	// A crash may take hours to come, so a bad folder must not wait for it.
	if _, err := os.Stat(filepath.Dir(output) + "/."); err != nil {
		return nil, fmt.Errorf("cannot save a snapshot in %s: %w", filepath.Dir(output), errors.Unwrap(err))
	}
	outcome, err := s.runToEnd(args)
	switch {
	case err != nil && outcome.Signal == nil:
		return nil, err
	case err != nil:
		s.notef("%v", err)
	}
	if outcome.Crash == nil {
		if outcome.Status == 0 {
			return nil, nil
		}
		return nil, exitStatus(outcome.Status)
	}
	defer outcome.Crash.Close()
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	s.Use(outcome.Crash, nil)
	if output == "" {
		output = fmt.Sprintf("%s.%d.core", filepath.Base(s.proc.Executable().Path), s.proc.PID())
	}
	return s.diagnoseCrash(ctx, outcome, output), nil
}

// runToEnd passes on the signals that ask a program to stop. Those from the
// terminal reach it by themselves, and must not end its supervisor first.
func (s *Session) runToEnd(args []string) (core.Outcome, error) {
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
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.streams.In, s.streams.Out, s.streams.Err
	return core.Run(cmd, forward, s.options)
}

// diagnoseCrash does what it can: a step that fails becomes a note.
func (s *Session) diagnoseCrash(ctx context.Context, outcome core.Outcome, output string) runReport {
	report := runReport{Signal: outcome.Signal.Name, Status: outcome.Status}
	if _, err := s.dump(ctx, output); err != nil {
		s.notef("no snapshot: %v", err)
	} else {
		report.Snapshot = output
	}
	stacks := stackReport{Report: stack.Native(s.proc)}
	if runtime, err := runtimeAs[stackRuntime](s, "stack"); err == nil {
		if ocaml, err := runtime.Stacks(ctx, stack.Options{NoFibers: true}); err == nil {
			stacks.Report = ocaml
		}
	}
	report.Stack = stacks
	if findings, err := s.verify(ctx); err != nil {
		s.notef("the heap was not verified: %v", err)
	} else {
		report.Verify = &findings
	}
	return report
}

type runReport struct {
	Signal   string        `json:"signal"`
	Status   int           `json:"status"`
	Snapshot string        `json:"snapshot,omitempty"`
	Stack    stackReport   `json:"stack"`
	Verify   *verifyReport `json:"verify,omitempty"`
}

func (r runReport) ExitStatus() int { return r.Status }

func (r runReport) WriteText(p *Page) {
	p.Printf("%s\n\n", red("The program was killed by "+r.Signal+"."))
	r.Stack.WriteText(p)
	if r.Verify != nil {
		p.Printf("\n")
		r.Verify.WriteText(p)
	}
	if r.Snapshot != "" {
		p.Printf("\nThe snapshot is %s; explore it with: camlscope shell %s\n", bold(r.Snapshot), r.Snapshot)
	}
}
