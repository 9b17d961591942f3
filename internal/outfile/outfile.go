// Package outfile writes files that appear whole or not at all, and that only
// their owner can read.
package outfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Write replaces the file at path, or what it links to. A device or a
// pipe is written in place.
func Write(path string, write func(io.Writer) error) error {
	err := replace(path, write)
	// The user knows nothing of the temporary file.
	if e, ok := errors.AsType[*fs.PathError](err); ok && (e.Path == path || strings.HasPrefix(filepath.Base(e.Path), temporary)) {
		return fmt.Errorf("cannot write %s: %w", path, e.Err)
	}
	return err
}

// temporary starts the name of a file that is not yet whole.
const temporary = ".camlscope-"

func replace(path string, write func(io.Writer) error) error {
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
	f, err := createUnnamed(filepath.Dir(path), path)
	if err != nil {
		return replaceByName(path, write) // the file system cannot, or else this says what is wrong
	}
	defer f.Close()
	if err := write(f); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	if err := giveName(f, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Only a rename replaces a file in one step.
	name := filepath.Join(filepath.Dir(path), temporary+rand.Text())
	if err := giveName(f, name); err != nil {
		return err
	}
	if err := os.Rename(name, path); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}

// replaceByName writes to a hidden file, which is left behind if the program is killed.
func replaceByName(path string, write func(io.Writer) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), temporary)
	if err != nil {
		return err
	}
	err = write(f)
	if err == nil {
		err = f.Sync()
	}
	err = cmp.Or(err, f.Close())
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}
