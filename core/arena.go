package core

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// An arena owns the host memory that a Process maps, and frees it all at once.
type arena struct {
	mu     sync.Mutex
	mapped [][]byte
	others int // owners besides the first
}

func (a *arena) mmap(fd int, size int64, prot, flags int) ([]byte, error) {
	if size == 0 {
		return []byte{}, nil
	}
	data, err := unix.Mmap(fd, 0, int(size), prot, flags)
	if err != nil {
		return nil, fmt.Errorf("cannot map %d bytes: %w", size, err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.mapped = append(a.mapped, data)
	return data, nil
}

// reserve returns zeroed memory that costs nothing until it is written.
func (a *arena) reserve(size uint64) ([]byte, error) {
	return a.mmap(-1, int64(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
}

// mapFile maps the whole of a regular file.
func (a *arena) mapFile(f *os.File) ([]byte, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return a.mmap(int(f.Fd()), info.Size(), unix.PROT_READ, unix.MAP_PRIVATE)
}

var errNotRegular = errors.New("not a regular file")

// mapPath maps the file at path. The path may come from a damaged core, so
// anything that could block or act when opened is refused first.
func (a *arena) mapPath(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: path, Err: errNotRegular}
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return a.mapFile(f)
}

// share adds an owner, who must call free too.
func (a *arena) share() *arena {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.others++
	return a
}

func (a *arena) free() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.others > 0 {
		a.others--
		return nil
	}
	var err error
	for _, data := range a.mapped {
		err = errors.Join(err, unix.Munmap(data))
	}
	a.mapped = nil
	return err
}
