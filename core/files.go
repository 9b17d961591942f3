package core

import (
	"path/filepath"
	"sync"
)

// A fileSystem finds the files that the target names.
type fileSystem struct {
	sysroot string
	arena   *arena

	mu    sync.Mutex
	known map[string][]byte // by the target's path
}

// candidates lists the places on this machine where the target's path may be.
func (s *fileSystem) candidates(path string) []string {
	if s.sysroot != "" {
		return []string{filepath.Join(s.sysroot, path), path}
	}
	return []string{path}
}

// remember makes data the contents of path.
func (s *fileSystem) remember(path string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		s.known = map[string][]byte{}
	}
	s.known[path] = data
}

func (s *fileSystem) read(path string) (data []byte, err error) {
	s.mu.Lock()
	data, ok := s.known[path]
	s.mu.Unlock()
	if ok {
		return data, nil
	}
	for _, name := range s.candidates(path) {
		if data, err = s.arena.mapPath(name); err == nil {
			s.remember(path, data)
			break
		}
	}
	return data, err
}
