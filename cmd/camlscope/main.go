// Camlscope is a debugger and heap profiler for OCaml programs.
// Run "camlscope help" for its commands.
package main

import (
	"os"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/command"
)

func main() {
	os.Exit(command.Main(os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
