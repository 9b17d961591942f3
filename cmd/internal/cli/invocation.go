package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/lang"
)

// An invocation is a command with its flags read.
type invocation struct {
	command *Command
	action  Action
	opens   bool // the first argument is a target to open
	json    bool
	thread  int
}

func (c *invocation) run(ctx context.Context, s *Session, args []string) (err error) {
	if !c.command.OwnSignals {
		var stop func()
		ctx, stop = signal.NotifyContext(ctx, endingSignals()...)
		defer stop()
		context.AfterFunc(ctx, stop) // so that a second Ctrl-C ends the program at once
	}
	out := s.Streams.Out
	var file lang.Runtime
	if c.opens && c.command.OpenFile != nil {
		file, err = c.command.OpenFile(args[0], s.options)
	}
	switch {
	case err != nil:
		return err
	case file != nil:
		s.Use(nil, file)
		args = args[1:]
	case c.opens:
		s, err = s.open(ctx, args[0], c.command.Needs)
		if err != nil {
			return err
		}
		args = args[1:]
		held := &heldOutput{ctx: ctx, proc: s.proc, w: out, released: !s.proc.Live()}
		out = held
		defer func() { err = errors.Join(err, held.close()) }()
	}
	if c.thread != 0 {
		defer func(previous int) { s.thread = previous }(s.thread)
		s.thread = c.thread
	}
	var report render.Report
	page := render.NewPage(ctx, out, s.Streams.Out)
	err = s.Guard(func() (err error) {
		report, err = c.action(ctx, s, args)
		return err
	})
	if err != nil || report == nil {
		return err
	}
	s.status.Clear()
	err = s.Guard(func() error {
		if c.json {
			return page.JSON(report, s.Partial())
		}
		return page.Text(report)
	})
	if err != nil {
		return err
	}
	if held, ok := out.(*heldOutput); ok {
		if err := held.close(); err != nil {
			return err
		}
	}
	for _, note := range page.Notes() {
		s.status.Note(note)
	}
	if v, ok := report.(Verdict); ok && v.ExitStatus() != 0 {
		return ExitStatus(v.ExitStatus())
	}
	return nil
}

// endingSignals returns those that cancel a command, so that it can tidy up.
func endingSignals() []os.Signal {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	return signals
}
