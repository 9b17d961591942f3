package memory

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// Find is the find command.
var Find = &cli.Command{
	Name:    "find",
	Args:    "TARGET",
	Summary: "Search the blocks of the heap",
	Help: `List the reachable blocks that meet every condition given, largest first, each
with a shortest path from a root. Give an address to why to see all the paths.

In --where, a name is a field of the block, and "it" is the block itself. The
condition is as for a breakpoint: comparisons joined by &&, || and not, with
arithmetic, length, and patterns such as Some _ or {user = "ada"}.

--garbage searches the blocks that are unreachable but not yet collected instead.
They have no path, and match a --type if they have its shape.`,
	Examples: []string{
		"find core --string 'session-42'",
		"find core --closure server.ml:88",
		"find core --custom _bigarr --min-size 1000000",
		"find 4242 --type Server.session --where 'length cart > 10 && state = Active _'",
		"find core --garbage --string password",
	},
	Flags: findFlags,
}

func findFlags(flags *pflag.FlagSet) cli.Action {
	var q heap.Query
	text := flags.String("string", "", "strings that contain `TEXT`")
	tag := cli.CountFlag(flags, "tag", 0, "blocks with tag `N`")
	flags.StringVar(&q.Custom, "custom", "", "custom blocks whose identifier contains `ID`, such as _bigarr or _chan")
	flags.StringVar(&q.Closure, "closure", "", "closures whose function or file:line contains `NAME`")
	flags.StringVar(&q.Type, "type", "", "blocks of this `TYPE`, as heap --by type names it")
	flags.StringVar(&q.Where, "where", "", "blocks whose fields meet `CONDITION`")
	flags.BoolVar(&q.Garbage, "garbage", false, "search what is unreachable and not yet collected")
	minSize := cli.CountFlag(flags, "min-size", 0, "blocks of at least `BYTES`, buffer included")
	group := flags.String("group", "", "instead, the blocks in the row of heap with this `NAME`")
	by := flags.String("by", "type", "`WHAT` that row is grouped by: kind, shape, closure or type")
	limit := cli.LimitFlag(flags, 20)
	return func(ctx context.Context, s *cli.Session, _ []string) (render.Report, error) {
		q.MinSize = int64(*minSize)
		if flags.Changed("string") {
			q.Text = text
		}
		if flags.Changed("tag") {
			q.Tag = tag
		}
		switch {
		case *tag > 255:
			return nil, cli.Usagef("a tag is at most 255")
		case flags.Changed("group") && q != heap.Query{}:
			return nil, cli.Usagef("--group cannot be combined with other conditions")
		case flags.Changed("group"):
			return findGroup(ctx, s, *by, *group, *limit)
		case q == heap.Query{} && !flags.Changed("min-size"):
			return nil, cli.Usagef("say what to find: --string, --tag, --custom, --closure, --type, --where, --garbage or --min-size")
		}
		if _, err := lang.ParseCondition(q.Where); err != nil && flags.Changed("where") {
			return nil, cli.Usagef("%v", err)
		}
		return find(ctx, s, q, *limit)
	}
}

func find(ctx context.Context, s *cli.Session, q heap.Query, limit int) (render.Report, error) {
	runtime, a, err := analysis(ctx, s, "find")
	if err != nil {
		return nil, err
	}
	found, err := runtime.Find(ctx, q, limit)
	for i := range found.List {
		if q.Garbage && q.Type != "" {
			found.List[i].Name = q.Type
		}
	}
	report := newFindReport(s, a, found, q.Text)
	report.garbage = q.Garbage
	return report, cmp.Or(err, ctx.Err())
}

// Closures returns find's report on the closures of a function. It returns false
// if there are none, or if the heap cannot be searched.
func Closures(ctx context.Context, s *cli.Session, function string, limit int) (render.Report, bool) {
	// A closure's name is its function's, and then its position in parentheses.
	report, err := find(ctx, s, heap.Query{Closure: function + " ("}, limit)
	found, ok := report.(findReport)
	return report, err == nil && ok && found.Blocks > 0
}

func findGroup(ctx context.Context, s *cli.Session, by, name string, limit int) (render.Report, error) {
	_, a, err := analysis(ctx, s, "find")
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(a.External, func(g heap.Group) bool { return g.Name == name }); i >= 0 {
		found, err := a.FindExternal(ctx, name, limit)
		report := newFindReport(s, a, found, nil)
		report.pieces = a.External[i].Blocks
		return report, err
	}
	inGroup, err := a.InGroup(ctx, by, name)
	if err != nil {
		return nil, err
	}
	found, err := a.Find(ctx, inGroup, limit)
	return newFindReport(s, a, found, nil), err
}

// newFindReport describes what was found. Text is what strings were searched for, or nil.
func newFindReport(s *cli.Session, a *heap.Analysis, found heap.Matches, text *string) findReport {
	r := findReport{Blocks: found.Blocks, Bytes: found.Bytes, Matches: []findMatch{}, completeness: completenessOf(a.Missing)}
	nameStatic(s, found.List)
	for _, m := range found.List {
		r.Matches = append(r.Matches, findMatch{m, preview(s, m, text)})
	}
	return r
}

// around shows where text lies in a string, if its start would not show that.
func around(v value.Value, text string, width int) (string, bool) {
	const before = 12
	if v.Kind != value.String {
		return "", false
	}
	content, _ := v.Bytes() // then its start says that it cannot be read
	at := bytes.Index(content, []byte(text))
	if at <= before || at+len(text) < width*2/3 {
		return "", false
	}
	part := content[at-before : min(len(content), at+width/2)]
	return fmt.Sprintf("...%s... (at byte %s)", value.Quote(part), value.Count(at)), true
}

// preview returns the start of a match, or nothing if it cannot be read. Where
// its name is a type, it is read as one.
func preview(s *cli.Session, m heap.Match, text *string) string {
	const width = 56
	o := s.ValueOptions()
	for _, typ := range []string{m.Name, ""} {
		o.Type = typ
		v, err := s.Runtime().Value(m.Addr.String(), o)
		if err != nil {
			continue
		}
		if text != nil {
			if shown, ok := around(v, *text, width); ok {
				return shown
			}
		}
		return value.Summary(v, width)
	}
	return ""
}

type findReport struct {
	Blocks  int64       `json:"blocks"`
	Bytes   int64       `json:"bytes"`
	Matches []findMatch `json:"matches"`
	completeness

	garbage bool
	pieces  int64 // counts the allocations, if the matches are owners of memory outside the heap
}

type findMatch struct {
	heap.Match
	Text string `json:"text"`
}

func (r findReport) WriteText(p *render.Page) {
	defer r.warn(p)
	switch {
	case r.Blocks == 0 && r.garbage:
		p.Printf("No unreachable block matches.\n")
		return
	case r.Blocks == 0:
		p.Printf("No reachable block matches.\n")
		return
	case r.pieces > 0:
		p.Printf("%s outside the heap, %s, with %s", render.Bold(value.Plural(r.pieces, "piece")), value.Bytes(r.Bytes), value.Plural(r.Blocks, "owner"))
	default:
		p.Printf("%s, %s", render.Bold(value.Plural(r.Blocks, "block")), value.Bytes(r.Bytes))
	}
	p.Printf("%s\n\n", render.Showing(len(r.Matches), r.Blocks))
	writeMatches(p, r.Matches)
}

func writeMatches(p *render.Page, matches []findMatch) {
	uses := map[string]int{}
	for _, m := range matches {
		uses[m.Path]++
	}
	var rows []render.PathRow
	for _, m := range matches {
		path := render.Plain(m.Path)
		switch {
		case m.Garbage:
			path = render.Plain("(garbage)")
		case m.Path == "":
			path = render.Plain("(static data)")
		case uses[m.Path] == 1: // several blocks may have the same shortened path, and their addresses lead to each
			path = path.To(render.BlockLink(m.Path, m.Addr))
		}
		rows = append(rows, render.PathRow{Figures: []string{m.Addr.String(), value.Bytes(m.Bytes)}, Path: path, What: render.Dim(m.Text)})
	}
	render.PathRows(p, []string{"ADDRESS", "BYTES"}, rows)
}
