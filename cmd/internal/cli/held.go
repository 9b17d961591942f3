package cli

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/camlscope/camlscope/core"
)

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
