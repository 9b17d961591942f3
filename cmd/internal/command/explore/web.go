package explore

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/listen"
	"github.com/camlscope/camlscope/cmd/internal/recording"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/cmd/internal/web"
)

// Web is the web command.
var Web = &cli.Command{
	Name:    "web",
	Args:    "[OLD] TARGET",
	Summary: "Explore a target, its growth or a recorded profile in the browser",
	Help: `Serve an explorer, and print its address. It has all that the commands say, with
links: the likeliest trouble, a flame graph of retained memory, histograms,
values, stacks, tasks and search. Ctrl-C stops it.

Given two targets, it opens on what grew from the first to the second. Given a
profile that record or profile saved, it draws that.

It has no login, and memory holds secrets: whoever can reach the port can read
them. To look at another machine, keep it on loopback and forward the port with
ssh -L. A live process is paused once, while its memory is copied.`,
	Examples:   []string{"web core", "web 4242 --listen 127.0.0.1:8080", "web before.core after.core", "web cpu.pb.gz"},
	Standalone: true, NoReport: true,
	Flags: webFlags,
}

func webFlags(flags *pflag.FlagSet) cli.Action {
	server := listen.Server{
		Path: "/", Hint: "Open that address in a browser. Ctrl-C stops the explorer.",
		Warning: "The target's memory holds its secrets, and whoever can reach this port can read them.",
	}
	server.Flag(flags, "127.0.0.1:0")
	thread := flags.Int("thread", 0, "read registers from the thread with this `ID`, and show it first")
	opener := cli.OpenFlags(flags)
	return func(ctx context.Context, s *cli.Session, args []string) (_ render.Report, err error) {
		if err := server.Check(); err != nil {
			return nil, err
		}
		profile, err := recording.Open(args[len(args)-1])
		switch {
		case err == nil && len(args) > 1:
			return nil, cli.Usagef("profiles are drawn one at a time; go tool pprof -diff_base compares two")
		case err == nil:
			return nil, server.Run(ctx, s, web.ProfileHandler(ctx, args[0], profile))
		case !errors.Is(err, recording.ErrNotProfile):
			return nil, err
		}
		var targets []*web.Target
		for _, name := range args {
			target, openErr := web.Open(ctx, opener(s), name)
			if openErr != nil && len(args) > 1 {
				openErr = fmt.Errorf("%s: %w", name, openErr)
			}
			if openErr != nil {
				return nil, openErr
			}
			defer func() { err = errors.Join(err, target.Close()) }()
			targets = append(targets, target)
		}
		target := targets[len(targets)-1]
		if err := target.SelectThread(*thread); err != nil {
			return nil, err
		}
		if len(targets) > 1 {
			target.CompareWith(targets[0])
		}
		return nil, server.Run(ctx, s, web.Handler(ctx, target))
	}
}
