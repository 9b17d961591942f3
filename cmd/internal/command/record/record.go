// Package record holds the commands that profile a running program.
package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/recording"
	"github.com/camlscope/camlscope/cmd/internal/render"
)

// Record is the record command.
var Record = &cli.Command{
	Name:    "record",
	Args:    "[PID] [-- PROGRAM...]",
	Summary: "Record where a running program spends its time, or what it allocates",
	Help: `Sample a running process, or a program that it starts, and print the hottest
functions and lines. It needs no rebuild, and works on stripped programs.

  --event cpu     time on a processor, with the collector's share
  --event wall    all time of all threads, with what each one waits for
  --event alloc   bytes allocated, and those that survive their first collection

Ctrl-C, --duration or the program's exit ends the recording and keeps it. A
program that record started is then sent SIGTERM, if it still runs.

With -o the profile is saved: as folded stacks if FILE ends in .folded, and
otherwise for pprof. "camlscope web FILE" draws its flame graph. Without -o, on
a terminal, the table is shown live.`,
	Examples: []string{
		"record 4242", "record 4242 --duration 30s -o cpu.pb.gz", "record 4242 --event alloc --duration 10s",
		"record -o tests.folded -- ./tests.exe --quick",
	},
	Standalone: true,
	Flags:      recordFlags,
}

// A request is what the flags of record ask for.
type request struct {
	recording.Options
	output string
	limit  *int
}

func recordFlags(flags *pflag.FlagSet) cli.Action {
	r := request{Options: recording.Options{Guard: cli.PutOffSuspension}}
	flags.StringVarP(&r.output, "output", "o", "", "save the profile in `FILE`")
	event := flags.String("event", string(recording.CPU), "what to sample: `cpu`, wall or alloc")
	flags.DurationVar(&r.Duration, "duration", 0, "stop after this `TIME`, such as 10s or 2m")
	flags.IntVar(&r.Rate, "rate", 0, "take `N` samples a second (default 99; for alloc, about 50)")
	r.limit = cli.LimitFlag(flags, 10)
	flags.StringVar(&r.Open.Exe, "exe", "", "the executable `FILE`, if it is not where the process says")
	flags.StringVar(&r.Open.Sysroot, "sysroot", "", "look for the process's files under `DIR`")
	return func(ctx context.Context, s *cli.Session, args []string) (render.Report, error) {
		r.Event = recording.Event(*event)
		switch dash := flags.ArgsLenAtDash(); {
		case !slices.Contains([]recording.Event{recording.CPU, recording.Wall, recording.Alloc}, r.Event):
			return nil, cli.Usagef("--event wants cpu, wall or alloc, not %q", *event)
		case flags.Changed("rate") && (r.Rate < 1 || r.Rate > recording.MaxRate):
			return nil, cli.Usagef("--rate wants a number from 1 to %d", recording.MaxRate)
		case flags.Changed("duration") && r.Duration <= 0:
			return nil, cli.Usagef("--duration wants a time above zero, such as 10s")
		case len(args) == 0:
			return nil, cli.Usagef("missing PID, or -- PROGRAM")
		case dash == 0:
			return r.launch(ctx, s, args)
		case len(args) > 1:
			return nil, cli.Usagef("give either one PID, or -- and then a program with its arguments")
		}
		pid, err := parsePID(args[0])
		if err != nil {
			return nil, err
		}
		if flags.Changed("json") || r.output != "" {
			return r.record(ctx, s, pid)
		}
		return r.recordLive(ctx, s, pid)
	}
}

func parsePID(arg string) (int, error) {
	pid, err := strconv.Atoi(arg)
	if err != nil || pid <= 0 {
		return 0, cli.Usagef("%q is not a process id; only a running program can be sampled", arg)
	}
	return pid, nil
}

// checkOutput fails before a long recording does, if its file cannot be written.
func (r *request) checkOutput() error {
	info, err := os.Stat(r.output)
	switch {
	case r.output == "":
		return nil
	case err == nil && info.IsDir():
		return fmt.Errorf("cannot write %s: it is a folder", r.output)
	case err == nil && !info.Mode().IsRegular():
		return nil
	}
	const writable = 2
	if err := syscall.Access(filepath.Dir(r.output)+"/.", writable); err != nil {
		return fmt.Errorf("cannot write %s: %w", r.output, err)
	}
	return nil
}

func (r *request) record(ctx context.Context, s *cli.Session, pid int) (render.Report, error) {
	if err := r.checkOutput(); err != nil {
		return nil, err
	}
	if r.Watch == nil && r.Duration == 0 && !r.Starting && isTerminal(s.Streams.Err) {
		s.Say("Recording; Ctrl-C ends it.")
	}
	p, err := recording.Record(ctx, pid, r.Options)
	if err != nil {
		return nil, err
	}
	report := NewReport(p, *r.limit)
	if r.output == "" {
		return report, nil
	}
	if err := p.Save(r.output); err != nil {
		return nil, err
	}
	if info, err := os.Stat(r.output); err != nil || !info.Mode().IsRegular() {
		return nil, nil // a report could end up in the same pipe as the profile
	}
	report.File = r.output
	return report, nil
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// launch starts a program and records it.
func (r *request) launch(ctx context.Context, s *cli.Session, args []string) (render.Report, error) {
	if err := r.checkOutput(); err != nil {
		return nil, err
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.Streams.In, s.Streams.Out, s.Streams.Err
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", args[0], cmp.Or(errors.Unwrap(err), err))
	}
	r.Starting = true
	report, err := r.record(ctx, s, cmd.Process.Pid)
	// Only now is it waited for, since a wait would also report the stops of its samples.
	endProgram(s, cmd)
	return report, err
}

// endProgram ends a program that still runs, and says so if it failed by itself.
func endProgram(s *cli.Session, cmd *exec.Cmd) {
	const grace = 5 * time.Second
	_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case err := <-ended:
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			return
		}
		if signal := exit.Sys().(syscall.WaitStatus).Signal(); signal != syscall.SIGTERM && signal != syscall.SIGINT {
			s.Notef("the program ended with %v", exit)
		}
	case <-time.After(grace):
		s.Notef("the program, process %d, has not ended on SIGTERM, and runs on", cmd.Process.Pid)
	}
}
