package command

import "github.com/spf13/pflag"

// typeFlags say where types come from. Every command with a target has them.
type typeFlags struct{}

func (*typeFlags) declare(*pflag.FlagSet) {}

// apply hands the runtime what the flags have named since the last call.
func (*typeFlags) apply(Runtime) error { return nil }
