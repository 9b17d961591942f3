package core

import (
	"bytes"
	"strings"

	"github.com/camlscope/camlscope/core/internal/corefile"
	"github.com/camlscope/camlscope/internal/raw"
)

// readStartup reads what the kernel put on the first stack: a core's notes give
// only 80 bytes of the command line, and no working directory. The stack holds
// argc, argv, a null, the environment, a null, and the auxiliary vector.
func (p *Process) readStartup() {
	const maxSize = 8 << 20 // the kernel allows less
	top := p.auxv.Get(corefile.AtExecFn)
	start, stack, err := p.Span(top)
	if err != nil || len(p.auxv) < 32 {
		return
	}
	stack = stack[:top-start]
	stack = stack[max(0, len(stack)-maxSize):]
	end := bytes.LastIndex(stack, p.auxv[:32]) - 8
	// argc is the first word, going down, that is too small to be a pointer.
	argc := end
	for argc >= 0 && (raw.WordAt(stack, argc) == 0 || raw.WordAt(stack, argc) > maxSize) {
		argc -= 8
	}
	if argc < 0 {
		return
	}
	var args []string
	for off, room := argc+8, maxSize; off < end; off += 8 {
		s, err := p.CString(Addr(raw.WordAt(stack, off)), room)
		room -= len(s)
		switch {
		case err != nil && raw.WordAt(stack, off) != 0:
			return
		case uint64(len(args)) < raw.WordAt(stack, argc):
			args = append(args, s)
		case strings.HasPrefix(s, "PWD=/"):
			p.files.cwd = s[len("PWD="):]
		}
	}
	p.args = args
}
