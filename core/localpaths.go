package core

import (
	"path/filepath"
	"strconv"
)

// LocalPaths lists where a file or folder that the target names may be on this
// machine, likeliest first. It is for finding what lies near the target's files;
// to read one of those, use [Process.ReadFile].
func (p *Process) LocalPaths(path string) (paths []string) {
	if p.opts.Exe != "" && path == p.Executable().Path {
		paths = append(paths, p.opts.Exe)
	}
	if p.opts.Sysroot != "" {
		paths = append(paths, filepath.Join(p.opts.Sysroot, path))
	}
	if !p.Live() {
		return append(paths, path)
	}
	view := "root"
	if !filepath.IsAbs(path) {
		view = "cwd"
	}
	return append(paths, path, filepath.Join("/proc", strconv.Itoa(p.PID()), view, path))
}
