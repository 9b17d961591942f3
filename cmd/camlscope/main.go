// Camlscope is a debugger and heap profiler for OCaml programs.
// Run "camlscope help" for its commands.
package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/command"
)

func main() {
	delayFirstCollection()
	os.Exit(command.Main(os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}

// delayFirstCollection lets Go's heap reach 12 MB, not 4. The first collection would
// otherwise fall into the first stop of a live process, and make that half as long again.
func delayFirstCollection() {
	usual := debug.SetGCPercent(300)
	runtime.AddCleanup(new([4]uint64), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
