// Package outfile writes files that appear whole or not at all, and that only
// their owner can read.
package outfile

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
)

// Write replaces the file at path, or what it links to. A device or a
// pipe is written in place.
func Write(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(f), f.Close())
	}
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		path = linked
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".camlscope-")
	if err != nil {
		return err
	}
	if err = write(f); err == nil {
		err = f.Sync()
	}
	if err = cmp.Or(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}
