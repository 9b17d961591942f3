package inspect

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/task"
)

// Tasks is the tasks command.
var Tasks = &cli.Command{
	Name:    "tasks",
	Args:    "TARGET",
	Summary: "Show what every Lwt promise and Eio fiber waits for",
	Help: `Show every suspended task: a chain of pending Lwt promises, or a fiber parked by
Eio or by any other handler of effects. Equal tasks are counted and shown once.

Each heading says what the task waits for, and who must act first. Under it are
its frames, innermost first. For Lwt those are the functions that will run when
the wait ends, so the first is where the task goes on.

A task "can never wake" if nothing that can still run is able to end its wait,
short of cancelling it. Cycles of such tasks are named at the end as deadlocks.

Frames of libraries are folded; --full and --json have them all.`,
	Examples: []string{
		"tasks 4242",
		"tasks core --values",
		"tasks core --json | jq '.tasks[] | select(.never_wakes)'",
	},
	Flags: tasksFlags,
}

func tasksFlags(flags *pflag.FlagSet) cli.Action {
	var options task.Options
	flags.BoolVar(&options.Values, "values", false, "show the variables of each frame, in one task of each group")
	full := flags.Bool("full", false, "show the frames of libraries")
	limit := cli.CountFlag(flags, "limit", 0, "show the `N` largest groups; 0 means all")
	return func(ctx context.Context, s *cli.Session, _ []string) (render.Report, error) {
		runtime, err := cli.As[lang.TaskLister](s, "tasks")
		if err != nil {
			return nil, err
		}
		report, err := runtime.Tasks(ctx, options)
		if err != nil {
			return nil, err
		}
		all := report.Tasks
		report.Tasks = cli.Limited(s, all, *limit, "groups of tasks")
		for _, what := range report.Missing {
			s.Notef("incomplete: %s", what)
		}
		return tasksReport{report, all, *full}, nil
	}
}
