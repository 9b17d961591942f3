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

// haltState ties each halt that the server is sent to the command that it is meant to end.
type haltState struct {
	sync.Mutex
	allowed bool // such a command is in progress
	sent    bool
}

// allow sets allowed, and reports whether a halt has been sent since the last call.
func (h *haltState) allow(allowed bool) (sent bool) {
	h.Lock()
	defer h.Unlock()
	sent, h.allowed, h.sent = h.sent, allowed, false
	return sent
}

// run gives the server a command that lets the process run, and that can be halted.
func (m *runCommand) run(command func() (*api.DebuggerState, error)) error {
	m.halts.allow(true)
	err := m.took(command())
	if halted := m.halts.allow(false); halted && err == nil {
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
	return d.GetStateNonBlocking()
}

// HaltForGood is Halt, and also ends every later command at once, even one that is just starting.
func (d *Debugger) HaltForGood() {
	d.ending.Store(true)
	d.interrupt()
}

// interrupt ends the command in progress, if any, and leaves the next one alone.
func (d *Debugger) interrupt() {
	for m := d.current.Load(); m != nil; {
		m.halted.Store(true)
		m.sendHalt()
		select {
		case <-m.done:
			return
		case <-time.After(time.Millisecond):
		}
	}
}

func (m *runCommand) sendHalt() {
	m.halts.Lock()
	defer m.halts.Unlock()
	if !m.halts.allowed {
		return
	}
	// A halt that came before the command would be lost.
	if state, err := m.GetStateNonBlocking(); err == nil && state.Running {
		_, _ = m.RPCClient.Halt() // the command reports what went wrong
		m.halts.sent = true
	}
}
