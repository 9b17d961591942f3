package command

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/camlscope/camlscope/core"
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
		ctx, stop = signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // so that a second Ctrl-C ends the program at once
	}
	out := s.streams.Out
	if c.opens {
		open := s.open
		if c.command.Settles {
			open = s.openSettled
		}
		if s, err = open(ctx, args[0]); err != nil {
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
	report, err := c.action(ctx, s, args)
	if err != nil || report == nil {
		return err
	}
	s.status.clear()
	page := newPage(ctx, out, s.streams.Out)
	if err := render(page, report, c.json, s.partial()); err != nil {
		return err
	}
	if held, ok := out.(*heldOutput); ok {
		if err := held.close(); err != nil {
			return err
		}
	}
	for _, note := range page.notes {
		s.status.note(note)
	}
	if v, ok := report.(verdict); ok && v.ExitStatus() != 0 {
		return exitStatus(v.ExitStatus())
	}
	return nil
}

// render writes a report. The reasons why its target is partial, if any, go
// into its JSON as the key "partial".
func render(page *Page, report Report, asJSON bool, partial []string) error {
	if !asJSON {
		report.WriteText(page)
		return page.flush()
	}
	if len(partial) > 0 {
		reasons, _ := json.Marshal(partial) // strings always can be
		page.firstKey = `"partial":` + string(reasons) + ","
	}
	if streamed, ok := report.(streamedReport); ok {
		streamed.WriteJSON(page)
	} else {
		encoder := json.NewEncoder(page)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		page.fail(encoder.Encode(report))
	}
	return page.flush()
}

// A heldOutput keeps output back while a live process is stopped. Otherwise a
// reader that stalls, such as a pager, would stall that process too.
type heldOutput struct {
	ctx      context.Context
	proc     *core.Process
	w        io.Writer
	buf      bytes.Buffer
	released bool
	closed   bool
}

func (h *heldOutput) Write(b []byte) (int, error) {
	const most = 16 << 20
	if !h.released && h.buf.Len()+len(b) > most {
		// Copying the process's memory is now the cheaper way to let it run.
		if err := h.proc.Release(h.ctx); err != nil {
			return 0, err
		}
		h.released = true
		if _, err := h.buf.WriteTo(h.w); err != nil {
			return 0, err
		}
	}
	if h.released {
		return h.w.Write(b)
	}
	return h.buf.Write(b)
}

// close closes the target, and then writes what was kept back.
func (h *heldOutput) close() error {
	if h.closed {
		return nil
	}
	h.closed = true
	closeErr := h.proc.Close()
	_, err := h.buf.WriteTo(h.w)
	return errors.Join(closeErr, err)
}
