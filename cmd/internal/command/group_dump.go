package command

import (
	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/core"
)

func dumpCommands() []*Command { return nil }

// unpackFlags declares the flags that bound the unpacking of a compressed core.
func unpackFlags(flags *pflag.FlagSet, o *core.Options) {
	flags.Int64Var(&o.MaxUnpacked, "max-unpacked", core.DefaultMaxUnpacked, "refuse a compressed core that unpacks to more than `BYTES`")
}
