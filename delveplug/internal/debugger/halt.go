package debugger

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/delveplug/internal/server"
)

// halting ties each halt that the server is sent to the command that it is meant to end.
type halting struct {
	sync.Mutex
	allowed bool // such a command is in progress
	sent    bool
}

// allow sets allowed, and reports whether a halt has been sent since the last call.
func (h *halting) allow(allowed bool) (sent bool) {
	h.Lock()
	defer h.Unlock()
	sent, h.allowed, h.sent = h.sent, allowed, false
	return sent
}

// run gives the server a command that lets the process run, and that can be halted.
func (m *motion) run(command func() (*api.DebuggerState, error)) error {
	m.halting.allow(true)
	err := m.took(command())
	if halted := m.halting.allow(false); halted && err == nil {
		return m.afterHalt()
	}
	if err != nil && m.config.Addr != "" && strings.HasSuffix(err.Error(), syscall.ESRCH.Error()) {
		return fmt.Errorf("%w: dlv loses a process when the thread that it last stopped in ends; `camlscope dlv --headless` does not", err)
	}
	return err
}

func (d *Debugger) afterHalt() (err error) {
	for _, name := range server.AfterHalt() {
		_, commandErr := d.command(name)
		err = errors.Join(err, commandErr)
	}
	return err
}

// Halt stops a running process, and returns once it has stopped.
func (d *Debugger) Halt() (*api.DebuggerState, error) {
	d.interrupt()
	defer d.running.Unlock()
	return d.RPCClient.GetState()
}

// interrupt ends the motion in progress, if any, and returns with d.running held.
func (d *Debugger) interrupt() {
	for !d.running.TryLock() {
		d.halted.Store(true)
		d.sendHalt()
		time.Sleep(time.Millisecond)
	}
}

func (d *Debugger) sendHalt() {
	d.halting.Lock()
	defer d.halting.Unlock()
	if !d.halting.allowed {
		return
	}
	// A halt that came before the command would be lost.
	if state, err := d.GetStateNonBlocking(); err == nil && state.Running {
		_, _ = d.RPCClient.Halt() // the motion reports what went wrong
		d.halting.sent = true
	}
}
