//go:build !linux

package arena

import (
	"errors"
	"os"
)

// PreferHugePages does nothing outside Linux.
func PreferHugePages([]byte) {}

// reserveBlocks makes f size bytes long.
func reserveBlocks(f *os.File, size int64) error { return f.Truncate(size) }

func remap([]byte, int) ([]byte, error) { return nil, errors.ErrUnsupported }
