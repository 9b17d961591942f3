package command

import (
	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/decode/value"
)

// cTypeFlags are the flags with which print reads memory through a C type.
type cTypeFlags struct{}

func (*cTypeFlags) declare(*pflag.FlagSet) {}

// read returns the memory at expr as the C type that the flags name. It reports
// false if they name none.
func (*cTypeFlags) read(*Session, string) (value.Value, bool, error) {
	return value.Value{}, false, nil
}
