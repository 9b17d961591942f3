package inspect

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/value"
)

// Types is the types command.
var Types = &cli.Command{
	Name:    "types",
	Args:    "TARGET|EXECUTABLE",
	Summary: "Say which units have type files, and bundle them",
	Help: `Say which of a program's units have their .cmi and .cmt files, which lack them,
and what would make them. A .cmi types what a unit exports. A .cmt also types
its hidden values, its abstract types, its closures and its frames.

--bundle saves them all, those of installed libraries included, in one
compressed file. Every command finds it if it lies beside the executable as
EXECUTABLE.types, or in a folder that $CAMLSCOPE_BUNDLES names; --types takes it
from anywhere. Guard it like source text: a .cmt has a whole syntax tree.`,
	Examples: []string{
		"types 4242",
		"types _build/default/bin/main.exe --bundle server.types",
		"types server --bundle /srv/bundles/",
	},
	Needs:    cli.AsFound,
	OpenFile: openExecutable,
	Flags:    typesFlags,
}

func openExecutable(path string, o core.Options) (lang.Runtime, error) {
	exe, err := ocaml.OpenExecutable(path, o)
	if errors.Is(err, ocaml.ErrNotExecutable) {
		return nil, nil
	}
	return exe, err
}

func typesFlags(flags *pflag.FlagSet) cli.Action {
	bundle := flags.String("bundle", "", "save the type files in `FILE`; in a folder, it is named after the build id")
	all := flags.Bool("all", false, "list every unit and its file")
	return func(ctx context.Context, s *cli.Session, _ []string) (render.Report, error) {
		t, err := cli.As[lang.TypeSurveyor](s, "types")
		if err != nil {
			return nil, err
		}
		files, err := t.TypeFiles(ctx, *bundle)
		if err != nil {
			return nil, err
		}
		r := typesReport{TypeFiles: files, all: *all}
		if info, err := os.Stat(files.Bundle); err == nil {
			r.Bytes = info.Size()
		}
		return r, nil
	}
}

type typesReport struct {
	lang.TypeFiles
	Bytes int64 `json:"bundle_bytes,omitempty"`
	all   bool
}

// The states of a unit, from best to worst.
const (
	fullyTyped    = "all types"
	interfaceOnly = "no .cmt"
	untyped       = "no types"
)

func typeState(u lang.UnitTypes) string {
	switch {
	case u.Implementation != "":
		return fullyTyped
	case u.Interface != "":
		return interfaceOnly
	}
	return untyped
}

func (r typesReport) WriteText(p *render.Page) {
	counts := map[string]int{}
	for _, u := range r.Units {
		counts[typeState(u)]++
	}
	p.Printf("%s: %s with all their types, %s without a .cmt, %s without any.\n\n", value.Plural(len(r.Units), "unit"),
		value.Count(counts[fullyTyped]), value.Count(counts[interfaceOnly]), value.Count(counts[untyped]))
	p.Table("lll", []string{"UNITS", "HAVE", "FROM"}, r.rows())
	if i := slices.IndexFunc(r.Units, func(u lang.UnitTypes) bool { return u.Refused != "" && u.Own }); i >= 0 {
		p.Notef("%s", r.Units[i].Refused)
	}
	for _, advice := range r.Advice {
		p.Printf("\n")
		p.Paragraph("", advice)
	}
	if r.Bundle != "" {
		p.Printf("\nSaved them in %s (%s). Guard it like the program's source text.\n", r.Bundle, value.Bytes(r.Bytes))
	}
}

// rows lists the program's own units first. Those that lack something have a row each,
// and so has each library that does.
func (r typesReport) rows() [][]render.Styled {
	type key struct{ state, from, library string }
	var order []key
	names := map[key][]string{}
	for _, own := range []bool{true, false} {
		for _, u := range r.Units {
			k := key{state: typeState(u), from: cmp.Or(u.Implementation, u.Interface), library: u.Name}
			switch {
			case u.Own != own:
				continue
			case r.all || own && k.state != fullyTyped:
			case k.state == untyped:
				k.library = u.Name[:strings.IndexAny(u.Name+".", "._")]
			case !own && k.state == fullyTyped:
				k.from, k.library = "installed libraries", ""
			default:
				k.from, k.library = filepath.Dir(k.from), ""
			}
			if names[k] == nil {
				order = append(order, k)
			}
			names[k] = append(names[k], u.Name)
		}
	}
	var rows [][]render.Styled
	for _, k := range order {
		first := names[k][0]
		label := render.Plain(first).To(render.NameLink(first))
		if more := len(names[k]) - 1; more > 0 {
			label = render.Plain(first + " and " + value.Count(more) + " more").To(render.ViewLink("types", "show", "all", "filter", k.state))
		}
		rows = append(rows, []render.Styled{label, render.Plain(k.state), render.Plain(k.from)})
	}
	return rows
}
