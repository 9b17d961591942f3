//go:build !linux

package core

import (
	"context"
	"errors"
	"fmt"
)

var errNotLinux = errors.New("live processes can be read only on Linux; open a core file instead")

func (p *Process) attach(_ context.Context, id int) error {
	return fmt.Errorf("%d: no such file, and %w", id, errNotLinux)
}
