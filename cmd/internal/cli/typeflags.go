package cli

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
)

// typeFlags say where types come from, and whose they are. Every command with a target has them, and in
// a shell what one command adds stays for the next.
type typeFlags struct {
	paths       []string
	headers     headerFlags
	runtimeName runtimeFlag

	runtime lang.Runtime // the one that has been given the first few paths
	applied int
}

// pathList is a flag that adds to the list each time that it is given.
type pathList struct{ paths *[]string }

func (l pathList) String() string { return "" }
func (l pathList) Type() string   { return "path" }

func (l pathList) Set(path string) error {
	*l.paths = append(slices.Clip(*l.paths), path)
	return nil
}

func (f *typeFlags) declare(flags *pflag.FlagSet) {
	flags.Var(pathList{&f.paths}, "types", "also look for .cmi and .cmt files under `DIR` (repeatable)")
	flags.Var(pathList{&f.paths}, "hints", "read type declarations from `FILE` (repeatable)")
	f.headers.declare(flags)
	flags.Var(&f.runtimeName, "runtime", "in a process with several runtimes, read the one with this `NAME`, such as lua")
}

// apply hands the runtime what the flags have named since the last call.
func (f *typeFlags) apply(p *core.Process, runtime lang.Runtime) error {
	if err := f.headers.apply(p, runtime); err != nil {
		return err
	}
	typed, ok := runtime.(lang.TypeLoader)
	if !ok {
		return nil
	}
	if runtime != f.runtime {
		f.runtime, f.applied = runtime, 0
	}
	// Folders go first, since hints may name the types in them.
	slices.SortStableFunc(f.paths[f.applied:], func(a, b string) int { return fileRank(a) - fileRank(b) })
	for ; f.applied < len(f.paths); f.applied++ {
		if err := typed.AddTypes(f.paths[f.applied]); err != nil {
			f.paths = f.paths[:f.applied]
			return fmt.Errorf("reading types: %w", err)
		}
	}
	return nil
}

func fileRank(path string) int {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return 0
	}
	return 1
}
