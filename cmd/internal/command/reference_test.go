package command

import (
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "write docs/commands.md again")

const referenceHead = `# Commands

<!-- Written from the command table by: go test ./cmd/internal/command -run Reference -update -->

` + "`TARGET`" + ` is a core file or a process id; an existing file wins over a number. In ` + "`shell`" + `, and in Delve
after the word ` + "`ocaml`" + `, commands take no ` + "`TARGET`" + `.

Results go to standard output, and notes and progress to standard error. Colour and progress bars appear only on a
terminal, and ` + "`NO_COLOR`" + ` is honoured. The exit status is 0 for done, 1 for could not, 2 for wrong usage, and 3
when ` + "`verify`" + ` found errors. In JSON, sizes are bytes with headers included, addresses are strings, and the key
` + "`partial`" + ` appears if the target lacks some memory. ` + "`camlscope completion --help`" + ` sets up your shell.

These flags belong to every command that has a ` + "`TARGET`" + `:

`

func reference() string {
	root := NewSession(Streams{Out: io.Discard, Err: io.Discard}).commandTree("camlscope", false)
	info, _, _ := root.Find([]string{"info"}) // which has only the shared flags
	var page strings.Builder
	fmt.Fprintf(&page, "%s```\n%s```\n", referenceHead, info.Flags().FlagUsagesWrapped(110))
	for _, cmd := range root.Commands() {
		own := pflag.NewFlagSet("", pflag.ContinueOnError)
		own.SortFlags = false
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if !lookup(cmd.Name()).needsTarget() || info.Flags().Lookup(f.Name) == nil {
				own.AddFlag(f)
			}
		})
		parts := []string{"camlscope " + cmd.Use, cmd.Long, strings.TrimRight(own.FlagUsagesWrapped(110), "\n"), "Examples:\n" + cmd.Example}
		fmt.Fprintf(&page, "\n## %s\n\n%s.\n\n```\n%s\n```\n", cmd.Name(), cmd.Short,
			strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "\n\n"))
	}
	return page.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../../docs/commands.md"
	if *update {
		if err := os.WriteFile(path, []byte(reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if stored, err := os.ReadFile(path); err != nil || string(stored) != reference() {
		t.Errorf("docs/commands.md is stale (%v); run: go test ./cmd/internal/command -run Reference -update", err)
	}
}

func TestExamplesAreGoodUsage(t *testing.T) {
	for _, g := range table() {
		for _, c := range g.commands {
			if len(c.Examples) == 0 {
				t.Errorf("%s has no example", c.Name)
			}
			for _, example := range c.Examples {
				if err := checkExample(c, example); err != nil {
					t.Errorf("%s: %v", example, err)
				}
			}
		}
	}
}

func checkExample(c *Command, example string) error {
	words, err := shellquote.Split(example)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(words, func(w string) bool { return w == "|" || w == "<" || w == ">" || w == "&&" }); i >= 0 {
		words = words[:i]
	}
	root := NewSession(Streams{Out: io.Discard, Err: io.Discard}).commandTree("camlscope", false)
	cmd, args, err := root.Find(words)
	if err != nil || c.OwnFlags {
		return err
	}
	if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	return checkArgs(c.Args, cmd.Flags().Args())
}
