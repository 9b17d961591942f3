//go:build !linux

package core

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
)

var errNotLinux = errors.New("live processes can be read only on Linux; open a core file instead")

func (p *Process) attach(_ context.Context, id int) error {
	return fmt.Errorf("%d: no such file, and %w", id, errNotLinux)
}

func supervise(*exec.Cmd, <-chan os.Signal, Options) (Outcome, error) { return Outcome{}, errNotLinux }
