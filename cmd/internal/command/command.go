// Package command is the one table of camlscope's commands. The command line,
// the shell, Delve, the explorer and the reference all come from it.
package command

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/command/crash"
	"github.com/camlscope/camlscope/cmd/internal/command/dlv"
	"github.com/camlscope/camlscope/cmd/internal/command/dump"
	"github.com/camlscope/camlscope/cmd/internal/command/explore"
	"github.com/camlscope/camlscope/cmd/internal/command/inspect"
	"github.com/camlscope/camlscope/cmd/internal/command/layout"
	"github.com/camlscope/camlscope/cmd/internal/command/memory"
	"github.com/camlscope/camlscope/cmd/internal/command/record"
)

const about = `camlscope reads a core file or a running OCaml program, and says what a value
is, where every thread is, who holds the memory and what corrupted the heap.

TARGET is a core file or a process id. New here? Try: camlscope demo`

var table = []cli.Group{
	{Title: "Look at a target", Commands: []*cli.Command{
		inspect.Info, inspect.Print, inspect.Export, inspect.Explain, inspect.Globals, inspect.Stack, inspect.Tasks, inspect.Actors,
	}},
	{Title: "Find who holds the memory", Commands: []*cli.Command{
		memory.Resident, memory.Top, memory.Why, memory.Heap, memory.Size, memory.Find, memory.Diff, memory.Profile,
	}},
	{Title: "Find where the time goes", Commands: []*cli.Command{record.Record, record.Serve, dlv.Trace}},
	{Title: "Find what corrupted the heap", Commands: []*cli.Command{crash.Verify, crash.Run}},
	{Title: "Explore", Commands: []*cli.Command{explore.Demo, explore.Shell, explore.Web, dlv.Command}},
	{Title: "Other", Commands: []*cli.Command{dump.Command, inspect.Types, layout.Command, versionCommand}},
}

// Main runs a command line, without the program's name, and returns the exit status.
func Main(args []string, streams cli.Streams) int {
	s := cli.NewSession(table, streams)
	return s.Main(context.Background(), program(s), args)
}

// Tree returns the commands as the program has them, for writing its manual.
func Tree() *cobra.Command { return program(cli.NewSession(table, cli.Streams{})) }

func program(s *cli.Session) *cobra.Command {
	root := s.Tree()
	root.Long, root.Version = about, version()
	return root
}
