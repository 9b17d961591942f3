//go:build !linux

package tracer

import (
	"errors"
	"os/exec"

	"github.com/camlscope/camlscope/internal/machine"
)

var errNotLinux = errors.New("programs can be run only on Linux; a core file can be read anywhere")

type tracer struct{}

// Run fails: there is no ptrace here. So no Thread exists, and the methods below are never called.
func Run(*exec.Cmd, Options) (Outcome, error) { return Outcome{}, errNotLinux }

// State returns all the registers of the thread.
func (t *Thread) State() machine.Thread { return machine.Thread{} }

// StopOthers stops the other threads of t's process.
func (t *Thread) StopOthers() ([]machine.Thread, error) { return nil, errNotLinux }

// KillAll ends the program and every process that is followed.
func (t *Thread) KillAll() {}

func (t *Thread) load()                           {}
func (t *Thread) poke(machine.Addr, byte)         {}
func (t *Thread) write(machine.Addr, []byte) bool { return false }
