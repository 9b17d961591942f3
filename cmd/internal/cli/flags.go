package cli

import (
	"errors"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/core"
)

// TargetFlags declares the flags that say how a target is opened.
func TargetFlags(flags *pflag.FlagSet, o *core.Options) {
	flags.StringVar(&o.Exe, "exe", "", "the executable `FILE`, if it is not where the target says")
	flags.StringVar(&o.Sysroot, "sysroot", "", "look for the target's files under `DIR`")
	o.MaxUnpacked = core.DefaultMaxUnpacked
	flags.Var((*Size)(&o.MaxUnpacked), "max-unpacked", "refuse a compressed core that unpacks to more than `SIZE`")
	flags.Var((*Size)(&o.MaxMemory), "max-memory", "keep within `SIZE` of memory, by using temporary files (default: what is free)")
}

// OpenFlags declares the flags of a command that opens its targets itself. It returns
// a function that derives, from the command's session, the one to open them with.
func OpenFlags(flags *pflag.FlagSet) func(*Session) *Session {
	var options core.Options
	var types typeFlags
	types.declare(flags)
	TargetFlags(flags, &options)
	return func(s *Session) *Session {
		other := *s
		other.options, other.types = options, types
		other.options.Observer, other.types.paths = s.Observer(), slices.Concat(s.types.paths, types.paths)
		return &other
	}
}

// CountFlag declares a flag whose value cannot be negative.
func CountFlag(flags *pflag.FlagSet, name string, initial int, usage string) *int {
	flags.Var((*count)(&initial), name, usage)
	return &initial
}

// LimitFlag declares the --limit of a command that lists things.
func LimitFlag(flags *pflag.FlagSet, initial int) *int {
	return CountFlag(flags, "limit", initial, "show at most `N` entries; 0 means all")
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

// FirstOf returns the start of a list, as --limit asks.
func FirstOf[T any](list []T, limit int) []T {
	if limit > 0 && len(list) > limit {
		return list[:limit]
	}
	return list
}

// Limited is [FirstOf], with a note if it leaves out any of the things.
func Limited[T any](s *Session, list []T, limit int, things string) []T {
	first := FirstOf(list, limit)
	if len(first) < len(list) {
		s.Notef("showing %d of %d %s; --limit 0 shows all", limit, len(list), things)
	}
	return first
}
