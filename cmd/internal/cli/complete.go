package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
)

// complete proposes an argument to the user's own shell.
func (c *invocation) complete(ctx context.Context, s *Session, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if !c.opens || len(args) == 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	// Only a file is opened: pressing Tab must not stop a live process.
	if _, err := os.Stat(args[0]); err != nil || len(args) > 1 || c.command.Completes == nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	s.options.Observer = core.Observer{}
	s, err := s.Open(ctx, args[0])
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer s.proc.Close()
	return c.command.Completes(s, prefix), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

// Complete returns the lines that a partly typed line of a session could become.
func (s *Session) Complete(line string) []string {
	head := line[:strings.LastIndexByte(line, ' ')+1]
	word := line[len(head):]
	name, _, _ := strings.Cut(strings.TrimSpace(head), " ")
	var candidates []string
	for _, cmd := range s.commandTree("", true).Commands() {
		switch c := s.lookup(cmd.Name()); {
		case name == "" || name == "help":
			candidates = append(candidates, c.Name+" ")
		case name != c.Name:
		case strings.HasPrefix(word, "-"):
			cmd.Flags().VisitAll(func(f *pflag.Flag) { candidates = append(candidates, "--"+f.Name+" ") })
		case c.Completes != nil:
			candidates = c.Completes(s, word)
		}
	}
	var lines []string
	for _, candidate := range candidates {
		if strings.HasPrefix(candidate, word) {
			lines = append(lines, head+candidate)
		}
	}
	return lines
}

// lookup returns the command with that name, or nil.
func (s *Session) lookup(name string) *Command {
	for _, g := range s.table {
		for _, c := range g.Commands {
			if c.Name == name {
				return c
			}
		}
	}
	return nil
}

// CompleteExpression is the Completes of the commands that take an EXPR.
func CompleteExpression(s *Session, prefix string) []string {
	runtime, err := As[lang.Completer](s, "completion")
	if err != nil {
		return nil
	}
	return runtime.Complete(prefix)
}
