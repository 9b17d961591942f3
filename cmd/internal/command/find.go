package command

import (
	"cmp"
	"context"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/value"
)

func findCommand() *Command {
	return &Command{
		Name:    "find",
		Args:    "TARGET",
		Summary: "Search the reachable blocks",
		Help: `List the reachable blocks that meet every condition given, largest first, each
with a shortest path from a root. Give an address to why to see all the paths.`,
		Examples: []string{
			"find core --string 'session-42'",
			"find core --closure server.ml:88",
			"find core --custom _bigarr --min-size 1000000",
			"find 4242 --type 'Server.session'",
		},
		Flags: findFlags,
	}
}

func findFlags(flags *pflag.FlagSet) Action {
	var q heap.Query
	text := flags.String("string", "", "strings that contain `TEXT`")
	tag := countFlag(flags, "tag", 0, "blocks with tag `N`")
	flags.StringVar(&q.Custom, "custom", "", "custom blocks whose identifier contains `ID`, such as _bigarr or _chan")
	flags.StringVar(&q.Closure, "closure", "", "closures whose function or file:line contains `NAME`")
	flags.StringVar(&q.Type, "type", "", "blocks of this `TYPE`, as heap --by type names it")
	minSize := countFlag(flags, "min-size", 0, "blocks of at least `BYTES`, buffer included")
	limit := limitFlag(flags, 20)
	return func(ctx context.Context, s *Session, _ []string) (Report, error) {
		q.MinSize = int64(*minSize)
		if flags.Changed("string") {
			q.Text = text
		}
		if flags.Changed("tag") {
			q.Tag = tag
		}
		switch {
		case *tag > 255:
			return nil, usagef("a tag is at most 255")
		case q == heap.Query{} && !flags.Changed("min-size"):
			return nil, usagef("say what to find: --string, --tag, --custom, --closure, --type or --min-size")
		}
		return find(ctx, s, q, *limit)
	}
}

func find(ctx context.Context, s *Session, q heap.Query, limit int) (Report, error) {
	runtime, err := runtimeAs[interface {
		Find(context.Context, heap.Query, int) (heap.Matches, error)
	}](s, "find")
	if err != nil {
		return nil, err
	}
	a, err := s.analysis(ctx, "find")
	if err != nil {
		return nil, err
	}
	found, err := runtime.Find(ctx, q, limit)
	r := findReport{Blocks: found.Blocks, Bytes: found.Bytes, Matches: []findMatch{}, completeness: completenessOf(a.Missing), list: found.List}
	for _, m := range found.List {
		r.Matches = append(r.Matches, findMatch{m, s.glimpse(m)})
	}
	return r, cmp.Or(err, ctx.Err())
}

// glimpse returns the start of a match, or nothing if it cannot be read. Where
// its name is a type, it is read as one.
func (s *Session) glimpse(m heap.Match) string {
	const width = 56
	o := s.valueOptions()
	for _, o.Type = range []string{m.Name, ""} {
		if v, err := s.runtime.Value(m.Addr.String(), o); err == nil {
			return value.Summary(v, width)
		}
	}
	return ""
}

type findReport struct {
	Blocks  int64       `json:"blocks"`
	Bytes   int64       `json:"bytes"`
	Matches []findMatch `json:"matches"`
	completeness

	list []heap.Match
}

type findMatch struct {
	heap.Match
	Text string `json:"text"`
}

func (r findReport) WriteText(p *Page) {
	defer r.warn(p)
	if r.Blocks == 0 {
		p.Printf("No reachable block matches.\n")
		return
	}
	p.Printf("%s, %s%s\n\n", bold(value.Plural(r.Blocks, "block")), value.Bytes(r.Bytes), showing(len(r.Matches), r.Blocks))
	writeMatches(p, r.list, func(i int) string { return r.Matches[i].Text })
}

func writeMatches(p *Page, matches []heap.Match, what func(i int) string) {
	var rows []pathRow
	for i, m := range matches {
		rows = append(rows, pathRow{figures: []string{m.Addr.String(), value.Bytes(m.Bytes)}, path: cmp.Or(m.Path, "(static data)"), what: what(i)})
	}
	writePathRows(p, pathRow{figures: []string{"ADDRESS", "BYTES"}, path: "PATH", what: "WHAT"}, rows)
}
