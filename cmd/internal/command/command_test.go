package command

import (
	"slices"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/camlscope/camlscope/cmd/internal/cli"
)

func TestExamplesAreGoodUsage(t *testing.T) {
	for _, g := range table {
		for _, c := range g.Commands {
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

func checkExample(c *cli.Command, example string) error {
	words, err := shellquote.Split(example)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(words, func(w string) bool { return w == "|" || w == "<" || w == ">" || w == "&&" }); i >= 0 {
		words = words[:i]
	}
	cmd, args, err := Tree().Find(words)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	return cli.CheckArgs(c.Args, cmd.Flags().Args())
}
