package command

import (
	"errors"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/core"
)

// targetFlags declares the flags that say how a target is opened.
func targetFlags(flags *pflag.FlagSet, o *core.Options) {
	flags.StringVar(&o.Exe, "exe", "", "the executable `FILE`, if it is not where the target says")
	flags.StringVar(&o.Sysroot, "sysroot", "", "look for the target's files under `DIR`")
	unpackFlags(flags, o)
}

// countFlag declares a flag whose value cannot be negative.
func countFlag(flags *pflag.FlagSet, name string, initial int, usage string) *int {
	flags.Var((*count)(&initial), name, usage)
	return &initial
}

// limitFlag declares the --limit of a command that lists things.
func limitFlag(flags *pflag.FlagSet, initial int) *int {
	return countFlag(flags, "limit", initial, "show at most `N` entries; 0 means all")
}

type count int

func (c *count) Type() string   { return "int" }
func (c *count) String() string { return strconv.Itoa(int(*c)) }

func (c *count) Set(s string) error {
	n, err := strconv.Atoi(s)
	if err != nil || n < 0 {
		return errors.New("want a whole number, 0 or more")
	}
	*c = count(n)
	return nil
}
