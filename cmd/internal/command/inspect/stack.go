package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/stack"
)

// Stack is the stack command.
var Stack = &cli.Command{
	Name:    "stack",
	Args:    "TARGET",
	Summary: "Show what every thread and parked fiber is doing",
	Help: `Show the stack of every thread, innermost call first, with OCaml and C frames
in their order. A thread that crashed comes first. Each heading says what the
thread waits for and which locks it holds, and any deadlock is named at the end.
Parked fibers with equal stacks are counted and shown once.

Names and lines come from the frame tables, so a stripped program has them if
it was compiled with -g. Bytecode must also be linked with -g.

Recursion is folded. --full and --json keep the first 10,000 frames of each.
With --values, a word marked ? may be left over from earlier work; each word
is an EXPR for print.`,
	Examples: []string{
		"stack core",
		"stack 4242 --values --thread 4250",
		"stack core --json | jq '.fibers[0]'",
	},
	Needs: cli.AsFound,
	Flags: stackFlags,
}

func stackFlags(flags *pflag.FlagSet) cli.Action {
	var options stack.Options
	flags.BoolVar(&options.Values, "values", false, "show the values that each frame keeps alive")
	flags.BoolVar(&options.NoFibers, "no-fibers", false, "do not search the heap for parked fibers")
	full := flags.Bool("full", false, "show recursion, equal stacks and idle threads in full")
	limit := cli.CountFlag(flags, "limit", 0, "show the `N` largest groups of parked fibers; 0 means all")
	return func(ctx context.Context, s *cli.Session, _ []string) (render.Report, error) {
		_, err := cli.As[lang.Runtime](s, "stack")
		if errors.Is(err, decode.ErrNoRuntime) {
			s.Notef("found no runtime that camlscope knows, so these are native frames only")
		} else if err != nil {
			return nil, err
		}
		report := StackReport{full: *full}
		one := flags.Changed("thread")
		options.NoFibers = options.NoFibers || one
		report.Report, err = lang.Stacks(ctx, s.Process(), s.Runtimes(), options)
		if err != nil {
			return nil, err
		}
		if one {
			i := slices.IndexFunc(report.Threads, func(t stack.Thread) bool { return t.ID == s.Thread() })
			if i < 0 {
				return nil, fmt.Errorf("there is no thread %d; stack without --thread lists them", s.Thread())
			}
			report.Threads, report.full = report.Threads[i:i+1], report.full || report.Threads[i].Idle
		}
		report.Fibers = cli.Limited(s, report.Fibers, *limit, "groups of parked fibers")
		for _, what := range report.Missing {
			s.Notef("could not find %s", what)
		}
		return report, nil
	}
}
