package delveplug

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-delve/delve/service/api"
	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/delveplug/internal/debugger"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

//go:embed bridge.star
var bridgeScript string

// Bridge adds the ocaml command to a dlv binary on this machine that knows
// nothing of OCaml. It writes a Starlark script for that dlv to source, passes
// its path to use, and serves the script until use returns. If dlv has a core
// open, c.Server.CoreFile must name it.
func Bridge(ctx context.Context, c Config, use func(script string) error) error {
	dir, err := os.MkdirTemp("", "camlscope")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &bridge{config: c, request: filepath.Join(dir, "request"), reply: filepath.Join(dir, "reply")}
	script := filepath.Join(dir, "ocaml.star")
	text := fmt.Sprintf("folder = %q\n%s", dir, bridgeScript)
	if err := errors.Join(unix.Mkfifo(b.request, 0o600), unix.Mkfifo(b.reply, 0o600), os.WriteFile(script, []byte(text), 0o600)); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go b.serve(ctx)
	defer func() {
		// This wakes serve, which waits in open.
		cancel()
		if pipe, err := os.OpenFile(b.request, os.O_RDWR, 0); err == nil {
			_ = pipe.Close() // nothing was written
		}
	}()
	return use(script)
}

type bridge struct {
	config         Config
	request, reply string
	stop           *debugger.Stop // of the latest request
}

func (b *bridge) serve(ctx context.Context) {
	defer func() { _ = b.stop.Close() }() // it is only read
	for {
		request, err := os.ReadFile(b.request)
		if err != nil || ctx.Err() != nil {
			return
		}
		var reply bytes.Buffer
		if err := b.answer(ctx, string(request), &reply); err != nil {
			fmt.Fprintln(&reply, "Command failed:", value.Safe(err.Error()))
		}
		_ = os.WriteFile(b.reply, reply.Bytes(), 0o600) // dlv may have quit meanwhile
	}
}

func (b *bridge) answer(ctx context.Context, text string, out io.Writer) error {
	r, err := parseRequest(text)
	if err != nil {
		return err
	}
	c := b.config.debugger()
	switch {
	case c.Server.CoreFile == "":
		// Nothing tells whether the process has run since the last request.
		b.stop, err = c.Borrow(r.process, b.stop)
		if err != nil {
			return fmt.Errorf("%w; for a core, give the bridge its name with --core", err)
		}
	case b.stop == nil:
		b.stop, err = c.OpenCore(ctx)
		if err != nil {
			return err
		}
	}
	if p := b.stop.Program; p != nil {
		// dlv numbers the outer frames in its own way, so only the top one has names.
		if frames, _ := p.Frames(r.thread, 1); len(frames) > 0 && r.frame == 0 {
			p.Select(frames[0], nil)
		} else {
			p.Select(debuginfo.Frame{}, nil)
		}
	}
	return b.config.Commands.Run(ctx, Stop{b.stop.Process, b.stop.Target, r.thread}, r.line, out, out)
}

// A request is the command line; then the ids of the process and the selected
// thread, and the frame; then for each thread, its id and name:number:value for each register.
type request struct {
	line          string
	thread, frame int
	process       core.Borrowed
}

func parseRequest(text string) (r request, err error) {
	lines := strings.Split(text, "\n")
	if len(lines) < 3 {
		return r, errors.New("the bridge got a request that is cut short")
	}
	r.line = lines[0]
	if _, err := fmt.Sscan(lines[1], &r.process.PID, &r.thread, &r.frame); err != nil {
		return r, fmt.Errorf("the bridge got a bad request: %w", err)
	}
	for _, line := range lines[2:] {
		id, rest, _ := strings.Cut(line, " ")
		var thread core.Thread
		thread.ID, err = strconv.Atoi(id)
		if err != nil {
			return r, fmt.Errorf("the bridge got a bad request: %w", err)
		}
		var regs api.Registers
		for field := range strings.FieldsSeq(rest) {
			var reg api.Register
			if _, err := fmt.Sscan(strings.ReplaceAll(field, ":", " "), &reg.Name, &reg.DwarfNumber, &reg.Value); err != nil {
				return r, fmt.Errorf("the bridge got a bad register %q: %w", field, err)
			}
			regs = append(regs, reg)
		}
		thread.Regs = debugger.Registers(regs)
		r.process.Threads = append(r.process.Threads, thread)
	}
	return r, nil
}
