package inspect

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// Globals is the globals command.
var Globals = &cli.Command{
	Name:    "globals",
	Args:    "TARGET [PATTERN]",
	Summary: "List the units and their top-level values",
	Help: `List top-level values, each under an expression that print accepts, with
their names and types where the build's .cmi and .cmt files are found.

PATTERN is part of a name, or a glob such as 'Server.*'. Without one, the
units of the standard library and of other installed libraries are left out.`,
	Examples:  []string{"globals core", "globals core Server", "globals core '*cache*'"},
	Completes: cli.CompleteExpression,
	Needs:     cli.FewValues,
	Flags: func(*pflag.FlagSet) cli.Action {
		return func(_ context.Context, s *cli.Session, args []string) (render.Report, error) {
			t, err := cli.As[lang.GlobalLister](s, "globals")
			if err != nil {
				return nil, err
			}
			return listGlobals(s, t, strings.Join(args, ""))
		}
	},
}

func listGlobals(s *cli.Session, t lang.GlobalLister, pattern string) (render.Report, error) {
	const brief = 200
	globals, err := t.Globals(unitsFor(t, pattern))
	report := globalsReport{Globals: []globalRow{}, partial: len(s.Partial()) > 0}
	unnamed := ""
	for _, g := range globals {
		if glob, _ := path.Match(pattern, g.Path); glob || strings.Contains(g.Path, pattern) {
			report.Globals = append(report.Globals, globalRow{g.Unit, g.Path, g.Type, value.Summary(g.Value, brief), render.BlockOf(g.Value)})
			unnamed = cmp.Or(g.Unnamed, unnamed)
		}
	}
	if unnamed != "" {
		s.Notef("some values have no name: %s", unnamed)
	}
	switch {
	case err != nil || len(report.Globals) > 0:
	case pattern == "":
		s.Notef("only installed units have values; give a PATTERN, or '*' for all")
	default:
		err = fmt.Errorf("no top-level value matches %q; leave the pattern out to see the program's own", pattern)
	}
	return report, err
}

// unitsFor returns a test for the units to list. A pattern that starts with a unit's
// whole name means that unit, which saves reading the type files of all the others.
func unitsFor(t lang.GlobalLister, pattern string) func(unit string) bool {
	if pattern == "" {
		return func(unit string) bool { return !t.Installed(unit) }
	}
	first, _, _ := strings.Cut(pattern, ".")
	within := func(unit string) bool {
		return strings.HasPrefix(unit+".", first+".")
	}
	if slices.ContainsFunc(t.Complete(first), within) {
		return within
	}
	return func(string) bool { return true }
}

type globalsReport struct {
	Globals []globalRow `json:"globals"`
	partial bool
}

type globalRow struct {
	Unit string `json:"unit"`
	Path string `json:"path"`
	Type string `json:"type,omitempty"`
	Text string `json:"text"`
	addr core.Addr
}

func (r globalsReport) WriteText(p *render.Page) {
	for _, g := range r.Globals {
		typ := ""
		if g.Type != "" {
			typ = " : " + g.Type
		}
		// The name and type are never cut, so the value keeps some room past them.
		text := render.Shorten(g.Text, p.Width-render.Columns(g.Path+typ+" = "))
		link := render.ValueLink(g.Path)
		if r.partial { // the value may be missing, or a module on the way to it
			link.Addr, link.Tentative = g.addr, g.addr == 0
		}
		p.Printf("%s%s = %s\n", render.Bold(g.Path).To(link), render.Dim(typ), text)
	}
}
