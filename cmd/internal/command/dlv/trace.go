package dlv

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/delveplug"
)

// Trace is the trace command.
var Trace = &cli.Command{
	Name:    "trace",
	Args:    "PID FUNCTION...",
	Summary: "Log the calls of a function in a running program, with arguments and results",
	Help: `Attach to a process, and print a line for each call of the functions and for each
result or exception. A FUNCTION is named as for break in "camlscope dlv".

Ctrl-C, --duration, --limit or the program's exit ends the trace, and the process
runs on. It stops for a moment at each call, so trace what is called seldom, or
give a condition. With --json, each line is an object.`,
	Examples: []string{
		"trace 4242 Server.handle", `trace 4242 Server.handle --if 'request.path = "/cart"' --limit 10`,
	},
	Standalone: true, NoReport: true,
	Flags: func(flags *pflag.FlagSet) cli.Action {
		var t tracer
		flags.StringVar(&t.condition, "if", "", "log only the calls at which `CONDITION` holds")
		flags.IntVar(&t.limit, "limit", 0, "stop when `N` calls have ended; 0 means no limit")
		flags.DurationVar(&t.duration, "duration", 0, "stop after this `TIME`, such as 10s or 2m")
		flags.BoolVar(&t.json, "json", false, "write a line of JSON for each event")
		flags.StringArrayVar(&t.config.Types, "types", nil, "also look for .cmi and .cmt files under `DIR`")
		cli.TargetFlags(flags, &t.config.Options)
		return func(ctx context.Context, s *cli.Session, args []string) (render.Report, error) {
			return nil, t.run(ctx, s, args)
		}
	},
}

// A tracer holds the flags of the trace command.
type tracer struct {
	config    delveplug.Config
	condition string
	limit     int
	duration  time.Duration
	json      bool

	depths map[int]int // of traced calls, by thread
}

func (t *tracer) run(ctx context.Context, s *cli.Session, args []string) error {
	pid, err := strconv.Atoi(args[0])
	switch {
	case err != nil || pid <= 0:
		return cli.Usagef("%q is not a process id; only a running program can be traced", args[0])
	case t.limit < 0 || t.duration < 0:
		return cli.Usagef("--limit and --duration cannot be negative")
	case t.duration > 0:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.duration)
		defer cancel()
	}
	t.config.Server.AttachPid, t.config.Server.Backend = pid, "default"
	t.config.Options.Observer, t.depths = s.Observer(), map[int]int{}
	var writeErr error
	ended := 0
	err = delveplug.Trace(ctx, t.config, args[1:], t.condition, func(e delveplug.TraceEvent) bool {
		writeErr = t.write(s.Streams.Out, e, pid)
		if e.Kind != "call" {
			ended++
		}
		return writeErr == nil && (t.limit == 0 || ended < t.limit)
	})
	if err != nil {
		return err
	}
	return writeErr
}

// write writes an event, indented by how many traced calls are open around it.
func (t *tracer) write(w io.Writer, e delveplug.TraceEvent, pid int) error {
	if t.json {
		return json.NewEncoder(w).Encode(e)
	}
	if e.Kind == "return" || e.Kind == "raise" {
		t.depths[e.Thread] = max(t.depths[e.Thread]-1, 0)
	}
	const deepest = 20
	line := strings.Repeat("  ", min(t.depths[e.Thread], deepest)) + e.Function
	if e.Thread != pid {
		line = fmt.Sprintf("[thread %d] %s", e.Thread, line)
	}
	var parts []string
	for _, v := range e.Values {
		switch e.Kind {
		case "call":
			parts = append(parts, fmt.Sprintf("(%s : %s = %s)", v.Name, v.Type, v.Text))
		case "return":
			parts = append(parts, fmt.Sprintf("returns %s : %s", v.Text, v.Type))
		case "raise":
			parts = append(parts, "raises "+v.Text)
		default:
			parts = append(parts, "error "+v.Text)
		}
	}
	if e.Kind == "call" {
		t.depths[e.Thread]++
	}
	_, err := fmt.Fprintln(w, line, strings.Join(parts, " "))
	return err
}
