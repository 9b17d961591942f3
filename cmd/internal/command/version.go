package command

import (
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
)

// release is set by scripts/release, through the linker.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

var versionCommand = &cli.Command{
	Name:     "version",
	Summary:  "Show camlscope's own version",
	Examples: []string{"version"},
	Flags: func(*pflag.FlagSet) cli.Action {
		return func(context.Context, *cli.Session, []string) (render.Report, error) {
			return versionReport{version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}, nil
		}
	},
}

type versionReport struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (r versionReport) WriteText(p *render.Page) {
	p.Printf("camlscope %s, built with %s for %s\n", r.Version, r.Go, r.Platform)
}
