package core

// LocalPaths lists where a file or folder that the target names may be on this
// machine, likeliest first. It is for finding what lies near the target's files;
// to read one of those, use [Process.ReadFile].
func (p *Process) LocalPaths(path string) (paths []string) {
	if p.opts.Exe != "" && path == p.Executable().Path {
		paths = append(paths, p.opts.Exe)
	}
	return append(paths, p.files.candidates(path)...)
}

// Carry adds a file to those that [Process.Dump] puts in a snapshot, unless one of
// that name is among them.
//
// Deprecated: Use [Process.DumpWith], which leaves p unchanged.
func (p *Process) Carry(name string, data []byte) {
	_, _ = p.files.read(name, func() ([]byte, error) { return data, nil }) // which cannot fail
}

// Carried returns, by name, the files that a snapshot of p would carry. They include
// those that p came with, if it is a snapshot itself.
func (p *Process) Carried() map[string][]byte { return p.files.all() }
