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
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/tracer"
)

// Run is the run command.
var Run = &cli.Command{
	Name:    "run",
	Args:    "-- PROGRAM [ARG...]",
	Summary: "Run a program, and diagnose its crash or check its C stubs",
	Help: `Run a program with its own input, output and exit status. If a signal such as
SIGSEGV or SIGABRT ends it, save a snapshot whatever the system's core settings
are, and show its stacks and what verify finds. The exit status is then 128 plus
the signal's number, as in a shell.

If an exception ends it, show where that was raised, or the recursion behind a
Stack_overflow. For this the program runs with "b" added to OCAMLRUNPARAM,
unless that already has a setting for b, such as b=0.

Signals that the program or its runtime handles pass through. Its threads and
what it execs are followed, but not what it forks: run the executable itself,
not a build tool or a script that starts it.

With --stress, follow the first calls of each C stub, and each later call that
takes a new branch, one instruction at a time. A stub that breaks a rule of the
collector is named at once, with its line and variable, and the exit status is 3.
The processes that the program starts are followed too. This is the only mode
that writes to its target: it sets breakpoints. With --json, the program's
standard output goes to standard error.`,
	Examples: []string{
		"run -- ./server.exe --port 8080",
		"run -o crash.core.zst -- ./tests.exe",
		"run --stress -- dune test --force",
		"run --stress --stub 'db_*' --keep-going -- ./tests.exe",
	},
	Standalone: true,
	OwnSignals: true,
	Flags: func(flags *pflag.FlagSet) cli.Action {
		flags.SetInterspersed(false)
		output := flags.StringP("output", "o", "", "save the snapshot in `FILE` (default PROGRAM.PID.core)")
		stress := declareStress(flags)
		return func(ctx context.Context, s *cli.Session, args []string) (render.Report, error) {
			if err := stress.validate(); err != nil {
				return nil, err
			}
			// A crash may take hours to come, so a bad folder must not wait for it.
			if _, err := os.Stat(filepath.Dir(*output) + "/."); err != nil {
				return nil, fmt.Errorf("cannot save a snapshot in %s: %w", filepath.Dir(*output), errors.Unwrap(err))
			}
			r := &runner{session: s, output: *output, cmd: exec.Command(args[0], args[1:]...)}
			r.cmd.Stdin, r.cmd.Stdout, r.cmd.Stderr = s.Streams.In, s.Streams.Out, s.Streams.Err
			if stress.on {
				return r.stress(ctx, stress)
			}
			return r.supervise(ctx)
		}
	},
}

// A runner runs one program, and keeps the first of its processes that crashes.
type runner struct {
	session  *cli.Session
	cmd      *exec.Cmd
	output   string
	crashed  *core.Process
	uncaught *uncaughtReport
}

func (r *runner) supervise(ctx context.Context) (render.Report, error) {
	r.cmd.Env = withBacktraces()
	outcome, err := r.runToEnd(tracer.Options{Exit: r.keepUncaught})
	switch {
	case err != nil:
		return nil, err
	case r.crashed != nil:
		return r.diagnoseCrash(ctx), nil
	case r.uncaught != nil:
		return r.reportUncaught(ctx), nil
	case outcome.Status != 0:
		return nil, cli.ExitStatus(outcome.Status)
	}
	return nil, nil
}

func (r *runner) stress(ctx context.Context, flags *stressFlags) (render.Report, error) {
	if json, _ := flags.flags.GetBool("json"); json {
		r.cmd.Stdout = r.cmd.Stderr
	}
	flags.options.Open = r.session.Options()
	checker := ocaml.StubChecker(flags.options)
	outcome, err := r.runToEnd(tracer.Options{Children: true, Exec: checker.Exec})
	if err != nil {
		return nil, err
	}
	report := stressReport{Report: checker.Report()}
	if len(report.Findings) == 0 || flags.options.KeepGoing {
		report.Status = &outcome.Status
	}
	switch {
	case len(report.Programs) == 0:
		report.Skipped = append(report.Skipped, "anything, since no OCaml program ran but build tools; dune needs --force to run tests that have passed before")
	case len(report.Stubs) == 0 && len(flags.options.Only) > 0:
		report.Skipped = append(report.Skipped, "anything, since no stub or module matches --stub")
	}
	if r.crashed != nil && report.Snapshot == nil {
		crash := r.diagnoseCrash(ctx)
		report.Crash = &crash
	} else if r.crashed != nil { // the finding says more than the crash that it led to
		defer r.crashed.Close()
	}
	if report.Snapshot != nil {
		defer report.Snapshot.Close()
		report.File = r.save(ctx, report.Snapshot)
	}
	return report, nil
}

// runToEnd passes on the signals that ask a program to stop. Those from the
// terminal reach it by themselves, and must not end its supervisor first.
func (r *runner) runToEnd(o tracer.Options) (tracer.Outcome, error) {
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
	o.Forward, o.Crash = forward, r.keepCrash
	return tracer.Run(r.cmd, o)
}

func (r *runner) keepCrash(t *tracer.Thread, culprit core.Thread) {
	if r.crashed != nil {
		return
	}
	others, err := t.StopOthers()
	if err == nil {
		r.crashed, err = r.copyProcess(t.PID, append(others, culprit))
	}
	if err != nil {
		r.session.Notef("process %d was killed by %s, and could not be copied: %v", t.PID, culprit.Signal.Name, err)
	}
}

func (r *runner) copyProcess(pid int, threads []core.Thread) (*core.Process, error) {
	p, err := core.Borrow(core.Borrowed{Arch: machine.HostArch(), PID: pid, Threads: threads}, r.session.Options())
	if err != nil {
		return nil, err
	}
	// There is no second chance, so nothing cancels this.
	if err := p.Release(context.Background()); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// save makes p the session's target and writes its snapshot. It returns the file, or "" after a note.
func (r *runner) save(ctx context.Context, p *core.Process) string {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	r.session.Use(p, nil)
	file := r.output
	if file == "" {
		file = fmt.Sprintf("%s.%d.core", filepath.Base(p.Executable().Path), p.PID())
	}
	if _, err := dump.Save(ctx, r.session, file); err != nil {
		r.session.Notef("no snapshot: %v", err)
		return ""
	}
	return file
}

// diagnoseCrash does what it can: a step that fails becomes a note.
func (r *runner) diagnoseCrash(ctx context.Context) runReport {
	defer r.crashed.Close()
	s, fatal := r.session, r.crashed.Threads()[0].Signal
	report := runReport{Signal: fatal.Name, Status: 128 + fatal.Number, Snapshot: r.save(ctx, r.crashed)}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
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
	writeSnapshot(p, r.Snapshot)
}

func writeSnapshot(p *render.Page, file string) {
	if file != "" {
		p.Printf("\nThe snapshot is %s; explore it with: camlscope shell %s\n", render.Bold(file), file)
	}
}
