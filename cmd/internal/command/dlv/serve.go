package dlv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/delveplug"
	"github.com/camlscope/camlscope/delveplug/dap"
	"github.com/camlscope/camlscope/internal/endpoint"
)

// untilSignal is for a server, which must let go of its target whichever signal ends it.
func untilSignal(ctx context.Context) (context.Context, func()) {
	// A reply to a client that has gone raises SIGPIPE. Caught, that only fails the write.
	pipe := make(chan os.Signal, 1)
	signal.Notify(pipe, syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	return ctx, func() {
		stop()
		signal.Stop(pipe)
	}
}

// listener listens, and says where. Editors and scripts look for Delve's words.
func (d *dlv) listener(ctx context.Context, s *cli.Session, protocol string) (net.Listener, error) {
	listener, err := endpoint.Listen(ctx, cmp.Or(d.listen, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintln(s.Streams.Out, protocol, "server listening at:", listener.Addr()); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	if !d.sameUser {
		return listener, nil
	}
	return endpoint.Private{Listener: listener, Refused: func() {
		s.Notef("refused a connection from another user or machine; --only-same-user=false lets anyone run programs as you")
	}}, nil
}

func (d *dlv) serveEditor(ctx context.Context, s *cli.Session) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	if d.listen == "" && d.clientAddr == "" {
		return dap.Serve(ctx, s.Streams.In, s.Streams.Out, d.config)
	}
	conn, err := d.reachEditor(ctx, s)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	defer conn.Close()
	return dap.Serve(ctx, conn, conn, d.config)
}

func (d *dlv) reachEditor(ctx context.Context, s *cli.Session) (net.Conn, error) {
	if d.clientAddr != "" {
		return endpoint.Dial(ctx, d.clientAddr)
	}
	listener, err := d.listener(ctx, s, "DAP")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })() // which ends Accept
	return listener.Accept()
}

func (d *dlv) serveHeadless(ctx context.Context, s *cli.Session) error {
	if d.serving.Continue && !d.serving.Shared {
		return cli.Usagef("--continue needs --accept-multiclient")
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	listener, err := d.listener(ctx, s, "API")
	if err != nil {
		return err
	}
	return d.serving.Serve(ctx, listener, d.config)
}

// bridge serves a dlv that it starts, or without a command, one that the user starts.
func (d *dlv) bridge(ctx context.Context, s *cli.Session, command []string) error {
	if len(command) == 0 {
		ctx, stop := untilSignal(ctx)
		defer stop()
		return delveplug.Bridge(ctx, d.config, func(script string) error {
			_, err := fmt.Fprintf(s.Streams.Out, "Type this in dlv, and leave the bridge running:\nsource %s\n", script)
			if err == nil {
				<-ctx.Done()
			}
			return err
		})
	}
	if slices.ContainsFunc(command, func(arg string) bool { return arg == "--init" || strings.HasPrefix(arg, "--init=") }) {
		return cli.Usagef("the bridge needs dlv's --init for itself; give yours before the --")
	}
	if len(command) > 3 && command[1] == "core" {
		d.config.Args, d.config.Server.CoreFile = command[2:3], command[3]
	}
	// Ctrl-C is meant for dlv.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	return delveplug.Bridge(ctx, d.config, func(script string) error {
		commands := "source " + script + "\n"
		if d.config.InitFile != "" {
			commands += "source " + d.config.InitFile + "\n"
		}
		init := script + ".init" // in the bridge's folder, and removed with it
		if err := os.WriteFile(init, []byte(commands), 0o600); err != nil {
			return err
		}
		cmd := exec.CommandContext(ctx, command[0], append([]string{"--init", init}, command[1:]...)...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = s.Streams.In, s.Streams.Out, s.Streams.Err
		return cmd.Run()
	})
}
