// Manual writes the command reference from the command table: as Markdown for
// docs/commands.md, or with -man as a man page.
package main

import (
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/command"
)

const conventions = `TARGET is a core file or a process id; an existing file wins over a number. In
the shell, and in Delve after the word "ocaml", commands take no TARGET.

Results go to standard output, and notes and progress to standard error. Colour
and progress bars appear only on a terminal, and NO_COLOR is honoured. The exit
status is 0 for done, 1 for could not do it, 2 for wrong usage, and 3 when
verify found errors.

In JSON, sizes are bytes with headers included, addresses are strings, and the
key "partial" appears if the target lacks some of its memory.

"camlscope completion --help" says how to set up your shell.

These flags belong to every command that has a TARGET:`

const flagWidth = 100

func main() {
	man := flag.Bool("man", false, "write a man page")
	flag.Parse()
	if *man {
		fmt.Print(manPage())
	} else {
		fmt.Print(markdown())
	}
}

func markdown() string {
	root := command.Tree()
	var page strings.Builder
	page.WriteString("# Commands\n\n<!-- Written by: go run ./cmd/internal/manual > docs/commands.md -->\n\n")
	fmt.Fprintf(&page, "%s\n\n```text\n%s```\n", conventions, sharedFlags(root).FlagUsagesWrapped(flagWidth))
	for _, cmd := range root.Commands() {
		fmt.Fprintf(&page, "\n## %s\n\n%s.\n\n```text\n%s\n```\n", cmd.Name(), cmd.Short, usage(cmd))
	}
	return page.String()
}

func manPage() string {
	root := command.Tree()
	// Each line is text, whatever it starts with.
	verbatim := func(text string) string {
		return ".nf\n\\&" + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "\n", "\n\\&").Replace(text) + "\n.fi\n"
	}
	var page strings.Builder
	page.WriteString(".TH CAMLSCOPE 1\n.SH NAME\ncamlscope \\- a debugger and heap profiler for OCaml programs\n.SH DESCRIPTION\n")
	page.WriteString(verbatim(conventions + "\n\n" + sharedFlags(root).FlagUsagesWrapped(flagWidth)))
	page.WriteString(".SH COMMANDS\n")
	for _, cmd := range root.Commands() {
		fmt.Fprintf(&page, ".SS %s\n%s.\n.PP\n%s", cmd.Name(), cmd.Short, verbatim(usage(cmd)))
	}
	return page.String()
}

// sharedFlags are those of info, which has none of its own.
func sharedFlags(root *cobra.Command) *pflag.FlagSet {
	info, _, _ := root.Find([]string{"info"})
	return info.Flags()
}

func usage(cmd *cobra.Command) string {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.SortFlags = false
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !strings.Contains(cmd.Use, "TARGET") || sharedFlags(cmd.Root()).Lookup(f.Name) == nil {
			own.AddFlag(f)
		}
	})
	flags := strings.TrimRight(own.FlagUsagesWrapped(flagWidth), "\n")
	parts := []string{"camlscope " + cmd.Use, cmd.Long, flags, "Examples:\n" + cmd.Example}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "\n\n")
}
