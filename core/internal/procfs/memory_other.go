//go:build !linux

package procfs

import "errors"

// Memory reads the memory of a process on Linux alone.
type Memory int

// ReadAt fails.
func (Memory) ReadAt([]byte, int64) (int, error) { return 0, errors.ErrUnsupported }
