package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
)

// Main runs the program's command line, and returns the exit status.
func (s *Session) Main(ctx context.Context, root *cobra.Command, args []string) int {
	return s.complain("camlscope: ", s.execute(ctx, root, args))
}

// Tree returns the commands as the program has them.
func (s *Session) Tree() *cobra.Command { return s.commandTree("camlscope", false) }

// RunLine runs a line of the shell, reports any failure, and returns the exit status.
func (s *Session) RunLine(ctx context.Context, line string) int {
	return s.complain("error: ", s.run(ctx, "", line))
}

// complain reports err, if there is anything to say, and returns the exit status for it.
func (s *Session) complain(prefix string, err error) int {
	if status, ok := errors.AsType[ExitStatus](err); ok || err == nil {
		return int(status)
	}
	s.status.Say(prefix + err.Error())
	if errors.As(err, new(usageError)) {
		return 2
	}
	return 1
}

// Run runs a line such as "print $rax" on the session's target. The prefix is
// what the user types before a command, for use in the help.
func (s *Session) Run(ctx context.Context, prefix, line string) error {
	if err := s.run(ctx, prefix, line); !errors.As(err, new(ExitStatus)) {
		return err
	}
	return nil // the report has said it all
}

func (s *Session) run(ctx context.Context, prefix, line string) error {
	args, err := shellquote.Split(line)
	if err != nil {
		return fmt.Errorf("%w; put an argument that holds ' inside \"...\"", err)
	}
	return s.execute(ctx, s.commandTree(prefix, true), args)
}

func (s *Session) execute(ctx context.Context, root *cobra.Command, args []string) error {
	root.SetArgs(append([]string{}, args...)) // for nil, cobra would read os.Args
	cmd, err := root.ExecuteContextC(ctx)
	s.status.Clear()
	var failure actionError
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted")
	case errors.As(err, &failure) && !errors.As(err, new(usageError)):
		return failure.error
	}
	// Whatever did not come from an action is cobra's complaint about the command line.
	help := strings.TrimSpace(cmd.CommandPath() + " --help")
	complaint := strings.NewReplacer("\t", "  ", ` for ""`, "").Replace(err.Error()) // a session's commands have no prefix
	return Usagef("%s\nSee: %s", strings.TrimSpace(complaint), help)
}

// An actionError comes from doing a command, not from parsing it.
type actionError struct{ error }

func (e actionError) Unwrap() error { return e.error }

// commandTree returns the table as a tree of cobra commands. Flags keep their
// values, so a tree serves one line.
func (s *Session) commandTree(name string, inSession bool) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use: "camlscope", SilenceErrors: true, SilenceUsage: true,
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: name},
	}
	root.CompletionOptions.DisableDefaultCmd = inSession
	root.SetIn(s.Streams.In)
	root.SetOut(s.Streams.Out)
	root.SetErr(s.Streams.Err)
	for _, g := range s.table {
		for _, c := range g.Commands {
			if inSession && c.Standalone {
				continue
			}
			if !root.ContainsGroup(g.Title) {
				root.AddGroup(&cobra.Group{ID: g.Title, Title: g.Title + ":"})
			}
			cmd := s.cobraCommand(c, name, inSession)
			cmd.GroupID = g.Title
			root.AddCommand(cmd)
		}
	}
	return root
}

func (s *Session) cobraCommand(c *Command, prefix string, inSession bool) *cobra.Command {
	call := invocation{command: c, opens: c.needsTarget() && !inSession}
	usage := c.Args
	if inSession {
		usage = c.argsInSession()
	}
	cmd := &cobra.Command{
		Use:     strings.TrimSpace(c.Name + " " + usage),
		Short:   c.Summary,
		Long:    c.Help,
		Example: examples(c, prefix, inSession),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := CheckArgs(usage, args); err != nil {
				return err
			}
			if err := call.run(cmd.Context(), s, args); err != nil {
				return actionError{err}
			}
			return nil
		},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			return call.complete(cmd.Context(), s, args, prefix)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	call.action = c.Flags(flags)
	if !c.NoReport {
		flags.BoolVar(&call.json, "json", false, "write JSON")
	}
	if c.needsTarget() {
		flags.IntVar(&call.thread, "thread", 0, "read registers from the thread with this `ID`")
		s.types.declare(flags)
	}
	if call.opens {
		TargetFlags(flags, &s.options)
	}
	return cmd
}

// examples returns a command's examples as they are typed after prefix.
func examples(c *Command, prefix string, inSession bool) string {
	lines := make([]string, len(c.Examples))
	for i, line := range c.Examples {
		if words := strings.SplitN(line, " ", 3); inSession && c.needsTarget() && len(words) > 1 {
			line = strings.Join(append(words[:1], words[2:]...), " ")
		}
		lines[i] = "  " + strings.TrimSpace(prefix+" "+line)
	}
	return strings.Join(lines, "\n")
}
