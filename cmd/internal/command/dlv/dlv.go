// Package dlv is the command that runs Delve.
package dlv

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-delve/delve/pkg/logflags"
	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/delveplug"
)

// Command is the dlv command.
var Command = &cli.Command{
	Name:    "dlv",
	Args:    "exec|attach|core|connect|dap|bridge [ARG...]",
	Summary: "Debug with Delve: breakpoints, watchpoints, stepping and typed variables",
	Help: `Run Delve, the Go debugger, taught to speak OCaml.

  exec PROGRAM [-- ARG...]   start a native executable
  attach PID                 attach to a process; it runs on when you quit
  core [PROGRAM] CORE        open a core file
  connect ADDR               connect to a headless dlv
  dap                        be an editor's debug adapter, on standard input
                             and output unless given --listen
  bridge [-- DLV ARG...]     add "ocaml" to the terminal of your own dlv binary

In the terminal, break, trace, condition, watch, stack, args, locals, print,
next, step and stepout understand OCaml; "catch NAME" stops where an exception
is raised; and "ocaml COMMAND" runs any other command of camlscope on the
stopped process. Build with -g for lines, and with -bin-annot for the names and
types of variables.`,
	Examples: []string{
		"dlv exec _build/default/bin/main.exe -- --port 8080",
		"dlv attach 4242 --init commands.txt",
		"dlv dap --listen 127.0.0.1:4711",
		"dlv bridge -- dlv exec ./server",
	},
	Standalone: true, OwnSignals: true, NoReport: true,
	Flags: func(flags *pflag.FlagSet) cli.Action {
		var d dlv
		d.declare(flags)
		return func(ctx context.Context, s *cli.Session, args []string) (render.Report, error) {
			return nil, d.run(ctx, s, args)
		}
	},
}

// dlv holds the flags of the dlv command, which are named as Delve names them.
type dlv struct {
	config    delveplug.Config
	serving   delveplug.Headless
	redirects []string

	listen, clientAddr string
	headless, sameUser bool
	log                bool
	logOutput, logDest string
}

func (d *dlv) declare(flags *pflag.FlagSet) {
	c, server := &d.config, &d.config.Server
	flags.StringVar(&c.InitFile, "init", "", "run the terminal commands in `FILE` first")
	flags.StringArrayVar(&c.Types, "types", nil, "also look for .cmi and .cmt files under `DIR`")
	cli.TargetFlags(flags, &c.Options)
	flags.StringVar(&server.WorkingDir, "wd", "", "start the program in `DIR`")
	flags.StringArrayVarP(&d.redirects, "redirect", "r", nil, "redirect the program, as `[stdin|stdout|stderr:]FILE`")
	flags.StringVar(&server.TTY, "tty", "", "give the program the terminal `DEVICE`")
	flags.BoolVar(&server.DisableASLR, "disable-aslr", false, "load the program at the same addresses each time")
	flags.StringVar(&server.AttachWaitFor, "waitfor", "", "attach: wait for a process whose command line starts with `PREFIX`")
	flags.StringVar(&server.CoreFile, "core", "", "bridge: the core `FILE` that your dlv has open")
	flags.StringVarP(&d.listen, "listen", "l", "", "dap, --headless: listen on `ADDR`, which is host:port or unix:path")
	flags.StringVar(&d.clientAddr, "client-addr", "", "dap: dial an editor that listens on `ADDR`")
	flags.BoolVar(&d.headless, "headless", false, "run only Delve's server, for connect")
	flags.BoolVar(&d.serving.Shared, "accept-multiclient", false, "--headless: outlive each client")
	flags.BoolVar(&d.serving.Continue, "continue", false, "--headless --accept-multiclient: let the program run at once")
	flags.BoolVar(&d.sameUser, "only-same-user", true, "refuse connections from other users and machines")

	// The rest are for scripts written for dlv, and are left out of the help.
	rest := pflag.NewFlagSet("", pflag.ContinueOnError)
	rest.StringVar(&server.Backend, "backend", "default", "")
	rest.BoolVar(&server.CheckGoVersion, "check-go-version", true, "")
	rest.Float64Var(&server.AttachWaitForInterval, "waitfor-interval", 1, "")
	rest.Float64Var(&server.AttachWaitForDuration, "waitfor-duration", 0, "")
	rest.BoolVar(&d.log, "log", false, "")
	rest.StringVar(&d.logOutput, "log-output", "", "")
	rest.StringVar(&d.logDest, "log-dest", "", "")
	rest.Int("api-version", 2, "")
	rest.Bool("allow-non-terminal-interactive", true, "")
	rest.VisitAll(func(f *pflag.Flag) { f.Hidden = true })
	flags.AddFlagSet(rest)
}

func (d *dlv) run(ctx context.Context, s *cli.Session, args []string) error {
	if err := logflags.Setup(d.log, d.logOutput, d.logDest); err != nil {
		return cli.Usagef("%w", err)
	}
	defer logflags.Close()
	d.config.Options.Observer, d.config.Commands = s.Observer(), &delveSession{s}
	mode, args := args[0], args[1:]
	switch mode {
	case "dap":
		if err := cli.CheckArgs("", args); err != nil {
			return err
		}
		return d.serveEditor(ctx, s)
	case "bridge":
		return d.bridge(ctx, s, args)
	}
	if err := d.chooseTarget(mode, args); err != nil {
		return err
	}
	if d.headless && mode != "connect" {
		return d.serveHeadless(ctx, s)
	}
	return delveplug.Terminal(ctx, d.config)
}

func (d *dlv) chooseTarget(mode string, args []string) (err error) {
	usage, ok := map[string]string{"exec": "PROGRAM [ARG...]", "attach": "PID [PROGRAM]", "core": "[PROGRAM] CORE", "connect": "ADDR"}[mode]
	c := &d.config
	switch {
	case !ok:
		return cli.Usagef("unknown mode %q: choose exec, attach, core, connect, dap or bridge", mode)
	case mode == "attach" && c.Server.AttachWaitFor != "":
		return nil
	}
	if err := cli.CheckArgs(usage, args); err != nil {
		return err
	}
	switch last := len(args) - 1; mode {
	case "exec":
		c.Args = args
		return d.redirect()
	case "attach":
		c.Server.AttachPid, err = strconv.Atoi(args[0])
		if err != nil || c.Server.AttachPid <= 0 {
			return cli.Usagef("%q is not a process id", args[0])
		}
		c.Args = args[1:]
	case "core":
		c.Args, c.Server.CoreFile = args[:last], args[last]
	default:
		c.Addr = args[0]
	}
	return nil
}

func (d *dlv) redirect() error {
	server := &d.config.Server
	if len(d.redirects) > 0 && server.TTY != "" {
		return cli.Usagef("choose one of --redirect and --tty")
	}
	names, paths := []string{"stdin", "stdout", "stderr"}, []*string{&server.Stdin, &server.Stdout.Path, &server.Stderr.Path}
	for _, rule := range d.redirects {
		name, path, _ := strings.Cut(rule, ":")
		i := slices.Index(names, name)
		if i < 0 || path == "" {
			i, path = 0, rule
		}
		if *paths[i] != "" {
			return cli.Usagef("%s is redirected twice", names[i])
		}
		*paths[i] = path
	}
	return nil
}

// A delveSession runs commands for Delve. What a flag such as --types has named holds from one to the next.
type delveSession struct{ session *cli.Session }

func (d *delveSession) Run(ctx context.Context, at delveplug.Stop, line string, out, notes io.Writer) error {
	s := d.session.WithStreams(cli.Streams{In: strings.NewReader(""), Out: out, Err: notes})
	if at.Target != nil {
		s.Use(at.Process, at.Target)
	} else if at.Process != s.Process() {
		s.Use(at.Process, nil)
	}
	s.SelectThread(at.Thread)
	d.session = s
	return s.Run(ctx, "ocaml", line)
}
