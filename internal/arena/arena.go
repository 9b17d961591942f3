// Package arena maps files and zeroed memory outside Go's heap.
package arena

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An Arena owns the host memory that a Process maps, and frees it all at once.
type Arena struct {
	mu     sync.Mutex
	mapped [][]byte
	files  []mappedFile
	others int // owners besides the first
}

func (a *Arena) mmap(fd int, size int64, prot, flags int) ([]byte, error) {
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

// Reserve returns zeroed memory that costs nothing until it is written.
func (a *Arena) Reserve(size uint64) ([]byte, error) {
	return a.mmap(-1, int64(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
}

// MapFile maps the whole of a regular file.
func (a *Arena) MapFile(f *os.File) ([]byte, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	a.files = append(a.files, mappedFile{f.Name(), info})
	a.mu.Unlock()
	return a.mmap(int(f.Fd()), info.Size(), unix.PROT_READ, unix.MAP_PRIVATE)
}

// A mappedFile is a file as it was when it was mapped.
type mappedFile struct {
	path string
	info fs.FileInfo
}

// Changed returns the path of a mapped file that has since been cut or written
// to, or "". Deleting or replacing a file leaves its mapping as it was.
func (a *Arena) Changed() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, f := range a.files {
		now, err := os.Stat(f.path)
		if err == nil && os.SameFile(now, f.info) && (now.Size() != f.info.Size() || !now.ModTime().Equal(f.info.ModTime())) {
			return f.path
		}
	}
	return ""
}

var errNotRegular = errors.New("not a regular file")

// MapPath maps the file at path. The path may come from a damaged core, so
// anything that could block or act when opened is refused first.
func (a *Arena) MapPath(path string) ([]byte, error) {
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
	return a.MapFile(f)
}

// Share adds an owner, who must call Free too.
func (a *Arena) Share() *Arena {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.others++
	return a
}

// Free unmaps everything, once every owner has called it.
func (a *Arena) Free() error {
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
	a.mapped, a.files = nil, nil
	return err
}

// MapOver maps a part of f in place of reserved memory, if both are whole pages.
func MapOver(reserved []byte, f *os.File, offset uint64) bool {
	at := unsafe.Pointer(unsafe.SliceData(reserved))
	if len(reserved) == 0 || (uint64(uintptr(at))|uint64(len(reserved))|offset)%uint64(os.Getpagesize()) != 0 {
		return false
	}
	_, err := unix.MmapPtr(int(f.Fd()), int64(offset), at, uintptr(len(reserved)), unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_FIXED)
	return err == nil
}
