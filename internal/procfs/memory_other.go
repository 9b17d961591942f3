//go:build !linux

package procfs

import (
	"errors"

	"github.com/camlscope/camlscope/internal/machine"
)

// Memory reads the memory of a process on Linux alone.
type Memory int

// ReadAt fails.
func (Memory) ReadAt([]byte, int64) (int, error) { return 0, errors.ErrUnsupported }

// Clocks is never called outside Linux.
func Clocks(int) machine.Clocks { return machine.Clocks{} }
