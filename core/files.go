package core

import (
	"bytes"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/core/internal/elfimage"
	"github.com/camlscope/camlscope/internal/arena"
	"github.com/camlscope/camlscope/internal/raw"
)

// A fileSystem finds, on this machine, the files that the target names.
type fileSystem struct {
	sysroot string
	root    string // a live process's own root directory
	cwd     string // the target's working directory, if it is known
	beside  string // the folder of the core file
	arena   *arena.Arena

	mu      sync.Mutex
	carried map[string][]byte // what ReadFile has given, by the target's path
}

// candidates lists where the target's path may be, likeliest first.
func (s *fileSystem) candidates(path string) []string {
	var paths []string
	full := path
	if !filepath.IsAbs(path) && s.cwd != "" {
		full = filepath.Join(s.cwd, path)
	}
	for _, root := range []string{s.sysroot, s.root} {
		if root != "" {
			paths = append(paths, underRoot(root, full))
		}
	}
	paths = append(paths, full)
	if s.beside != "" {
		if !filepath.IsAbs(path) {
			paths = append(paths, filepath.Join(s.beside, path))
		}
		paths = append(paths, filepath.Join(s.beside, filepath.Base(path)))
	}
	return paths
}

// underRoot resolves path as a process confined to root would: absolute
// symbolic links start again at root.
func underRoot(root, path string) string {
	const maxLinks = 40 // as in Linux
	done, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(done, rest[0])
		rest = rest[1:]
		link, err := os.Readlink(filepath.Join(root, next))
		// The root may itself be a link, as /proc/PID/root is.
		if err != nil || next == "/" || links == maxLinks {
			done = next
			continue
		}
		links++
		if filepath.IsAbs(link) {
			done = "/"
		}
		rest = append(strings.Split(link, "/"), rest...)
	}
	return filepath.Join(root, done)
}

// open maps the first file that stands for path.
func (s *fileSystem) open(path string) ([]byte, error) {
	for _, local := range s.candidates(path) {
		if data, err := s.arena.MapPath(local); !errors.Is(err, fs.ErrNotExist) {
			return data, err
		}
	}
	return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
}

// read returns the contents of path, calling load only the first time.
func (s *fileSystem) read(path string, load func() ([]byte, error)) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if data, ok := s.carried[path]; ok {
		return data, nil
	}
	data, err := load()
	if err != nil {
		return nil, err
	}
	if s.carried == nil {
		s.carried = map[string][]byte{}
	}
	s.carried[path] = data
	return data, nil
}

// all returns the files read so far.
func (s *fileSystem) all() map[string][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.carried)
}

// debugFile finds the separate debug file of a module whose file was found at
// a path of this machine. It looks where gdb does, and returns nil for none.
func (s *fileSystem) debugFile(m *Module, foundAt string) []byte {
	const debugRoot = "/usr/lib/debug"
	var paths []string
	id := m.headers.BuildID(m.image)
	if len(id) > 1 {
		paths = s.candidates(filepath.Join(debugRoot, ".build-id", hex.EncodeToString(id[:1]), hex.EncodeToString(id[1:])+".debug"))
	}
	link, _, _ := m.Section(".gnu_debuglink")
	names := []string{filepath.Base(m.Path) + ".debug"}
	if len(link) > 4 {
		names = append(names, filepath.Base(string(raw.CString(link))))
	}
	for _, name := range names {
		dir := filepath.Dir(m.Path)
		paths = append(paths, filepath.Join(filepath.Dir(foundAt), name))
		for _, folder := range []string{dir, filepath.Join(dir, ".debug"), filepath.Join(debugRoot, dir)} {
			paths = append(paths, s.candidates(filepath.Join(folder, name))...)
		}
	}
	for _, local := range paths {
		if data, err := s.arena.MapPath(local); err == nil && describes(data, id, link) {
			return data
		}
	}
	return nil
}

// describes reports whether a debug file has a build id or, without one, the
// checksum that ends a .gnu_debuglink section.
func describes(debug, id, link []byte) bool {
	h, err := elfimage.ParseHeaders(debug)
	if err != nil {
		return false
	}
	if id != nil {
		return bytes.Equal(h.BuildID(debug), id)
	}
	return len(link) > 4 && crc32.ChecksumIEEE(debug) == le.Uint32(link[len(link)-4:])
}
