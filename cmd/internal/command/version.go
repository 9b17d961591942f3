package command

import (
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/pflag"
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

func versionCommand() *Command {
	return &Command{
		Name:     "version",
		Summary:  "Show camlscope's own version",
		Examples: []string{"version"},
		Flags: func(*pflag.FlagSet) Action {
			return func(context.Context, *Session, []string) (Report, error) {
				return versionReport{version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}, nil
			}
		},
	}
}

type versionReport struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (r versionReport) WriteText(p *Page) {
	p.Printf("camlscope %s, built with %s for %s\n", r.Version, r.Go, r.Platform)
}
