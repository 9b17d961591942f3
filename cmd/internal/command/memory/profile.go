package memory

import (
	"context"
	"io"
	"os"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/outfile"
)

// Profile is the profile command.
var Profile = &cli.Command{
	Name:    "profile",
	Args:    "TARGET",
	Summary: "Save retained memory as a pprof profile",
	Help: `Save what top shows as a pprof profile whose stacks are retaining paths, so
that "go tool pprof -http localhost:8080 FILE" draws a flame graph. Given several
files, pprof adds up the profiles of several processes.`,
	Examples: []string{"profile 4242 -o heap.pb.gz"},
	Flags:    profileFlags,
}

func profileFlags(flags *pflag.FlagSet) cli.Action {
	output := flags.StringP("output", "o", "", "write to `FILE`")
	return func(ctx context.Context, s *cli.Session, _ []string) (render.Report, error) {
		if *output == "" {
			return nil, cli.Usagef("missing -o FILE")
		}
		r := profileReport{File: *output}
		err := outfile.Write(*output, func(w io.Writer) error {
			a, tree, err := Dominators(ctx, s, "profile")
			if err != nil {
				return err
			}
			r.reachable = reachableOf(a.Totals)
			return tree.WriteProfile(ctx, w)
		})
		if info, statErr := os.Stat(*output); statErr != nil || !info.Mode().IsRegular() {
			return nil, err // a report could end up in the same pipe as the profile
		}
		return r, err
	}
}

type profileReport struct {
	File string `json:"file"`
	reachable
}

func (r profileReport) WriteText(p *render.Page) {
	p.Printf("Saved a profile of %s in %s. To see it:\n  go tool pprof -http localhost:8080 %s\n", value.Bytes(r.total()), r.File, r.File)
	r.warn(p)
}
