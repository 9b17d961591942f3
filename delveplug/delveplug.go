// Package delveplug makes Delve a debugger of OCaml. [Terminal] runs Delve's own
// terminal, in which break, stack, args, print, next and the rest understand
// OCaml, and `ocaml COMMAND` runs the commands that the caller supplies.
// Package [github.com/camlscope/camlscope/delveplug/dap] is the same for editors.
package delveplug

import (
	"context"
	"io"

	delve "github.com/go-delve/delve/service/debugger"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/delveplug/internal/debugger"
)

// Commands runs what a user types after the word ocaml.
type Commands interface {
	// Run runs one line, such as "print order.item", and writes to out and notes.
	Run(ctx context.Context, at Stop, line string, out, notes io.Writer) error
}

// A Stop is a process as Delve holds it. Until it runs again, Process and
// Target stay the same, so what they have worked out is kept.
type Stop struct {
	Process *core.Process
	// Target has the selected frame's names in scope. It is nil if the process is not OCaml.
	Target *decode.Target
	// Thread is the id of the selected thread.
	Thread int
}

// Config says what to debug, and how.
type Config struct {
	// Addr is that of a headless dlv, as host:port or unix:path. If it is empty,
	// a server is started within this process, by Server and Args.
	Addr   string
	Server delve.Config
	// Args is the program to start and its arguments, or the executable of a core.
	Args []string

	// Options say where the target's files are, and who hears of warnings.
	Options core.Options
	// Types lists more folders that hold .cmi and .cmt files.
	Types []string
	// InitFile holds commands for the terminal to run first.
	InitFile string

	Commands Commands
}

func (c Config) debugger() debugger.Config {
	return debugger.Config{Addr: c.Addr, Server: c.Server, Args: c.Args, Options: c.Options, Types: c.Types}
}
