package memory

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/value"
)

// Top is the top command.
var Top = &cli.Command{
	Name:    "top",
	Args:    "TARGET",
	Summary: "Show who retains the memory",
	Help: `Name the places where memory piles up, then list what each root retains: the
bytes that would be freed without it, buffers outside the heap included.

A list, Map or Hashtbl is one entry, and its elements are grouped below it. A
path starts at a global, or at your own function that holds the value, as in
"serve (main.ml:6) › ctx.cache". A library's data on the way there is one row.
In a path, .(…) stands for any element or cell. A path that has no … can be
given to print, size and why, unless it starts at a root in <...>.

Memory that several roots hold is retained by none of them, and is listed as
shared. If just one of them is a global, it goes by that global's name.`,
	Examples: []string{"top 4242", "top core --types _build/default --limit 50"},
	Flags:    topFlags,
}

func topFlags(flags *pflag.FlagSet) cli.Action {
	limit := cli.LimitFlag(flags, 20)
	return func(ctx context.Context, s *cli.Session, _ []string) (render.Report, error) {
		a, tree, err := Dominators(ctx, s, "top")
		if err != nil {
			return nil, err
		}
		r := topReport{reachable: reachableOf(a.Totals)}
		r.coverage, err = coverageOf(ctx, s)
		if err != nil {
			return nil, err
		}
		r.Suspects, err = tree.Suspects(ctx)
		if err != nil {
			return nil, err
		}
		r.Entries, err = tree.Top(ctx, *limit)
		if err != nil {
			return nil, err
		}
		r.shown = r.Entries
		if !flags.Changed("limit") {
			r.shown, err = tree.Outline(ctx, *limit)
		}
		return r, err
	}
}

type topReport struct {
	reachable
	*coverage
	Suspects []heap.Suspect `json:"suspects"`
	Entries  []heap.Entry   `json:"entries"`

	shown []heap.Entry // in the text
}

func (r topReport) WriteText(p *render.Page) {
	const mostSuspects = 3
	p.Printf("Reachable: %s\n", render.Bold(r.String()))
	if r.coverage != nil {
		r.writeShare(p)
	}
	p.Printf("\n")
	if len(r.Suspects) == 0 {
		p.Paragraph("", "No one place holds much of it. To see what grows, take two snapshots with dump and compare them with diff.")
		p.Printf("\n")
	}
	for i, s := range cli.FirstOf(r.Suspects, mostSuspects) {
		r.writeSuspect(p, i+1, s)
	}
	var rows []render.PathRow
	shown := map[string]bool{"": true}
	for _, e := range r.shown {
		row := entryRow(e, r.total())
		// It goes under the nearest of its ancestors that is shown.
		for row.Parent = e.ID; !shown[row.Parent]; {
			row.Parent = row.Parent[:max(0, strings.LastIndexByte(row.Parent, '.'))]
		}
		shown[e.ID], rows = true, append(rows, row)
	}
	render.PathTree(p, []string{"RETAINED", "%"}, rows)
	r.writeNotes(p)
}

func (r topReport) writeNotes(p *render.Page) {
	if slices.ContainsFunc(r.shown, func(e heap.Entry) bool { return e.Guess }) {
		p.Notef("a name with ? is guessed from the shape")
	}
	if slices.ContainsFunc(r.shown, func(e heap.Entry) bool { return e.Conservative }) {
		p.Notef("~ marks what was " + conservativeText)
	}
	r.warn(p)
}

// entryRow returns the row of an entry, with its share of a total.
func entryRow(e heap.Entry, total int64) render.PathRow {
	what := render.Dim(EntryText(e))
	if otherHolders(e) != "" {
		what = what.With(rootMentions(e.Holders[1:]...)...)
	}
	return render.PathRow{
		ID: e.ID, Figures: []string{value.Bytes(e.Retained), render.Share(e.Retained, total)},
		Path: render.Plain(e.Path).To(render.EntryLink(e.Path, e.ID)), What: what,
	}
}

// EntryText says what an entry is and who else holds it, as the table of top does.
func EntryText(e heap.Entry) string {
	if others := otherHolders(e); others != "" {
		return contentsText(e) + "; also held by " + others
	}
	return contentsText(e)
}

func (r topReport) writeSuspect(p *render.Page, n int, s heap.Suspect) {
	const indent = "   "
	path, shared := strings.CutPrefix(s.Path, "shared: ")
	size := fmt.Sprintf("%s (%s)", value.Bytes(s.Retained), render.Share(s.Retained, r.total()))
	name := render.Bold(path).To(render.EntryLink(s.Path, s.ID))
	if s.Count == 0 {
		p.Printf("%d. %s is %s.\n", n, render.Bold(size), name)
	} else {
		p.Printf("%d. %s holds %s.\n", n, name, render.Bold(size))
		p.Paragraph(indent, "It is "+entryPhrase(s.Entry)+".")
	}
	if s.Remark != "" {
		p.Paragraph(indent, s.Remark)
	}
	for _, c := range s.Contents {
		what := entryPhrase(c)
		if c.Count == 1 && !c.External {
			what += ", at " + strings.TrimPrefix(c.Path, "shared: ")
		}
		p.Paragraph(indent, fmt.Sprintf("%s of that is held by %s.", value.Bytes(c.Retained), what), render.Mention{Text: what, Link: render.EntryLink(c.Path, c.ID)})
	}
	if strings.Contains(path, heap.Within) {
		p.Paragraph(indent, fmt.Sprintf("It is at %v, and why shows the way there from %s.", s.Addr, s.Root), rootMentions(s.Root)...)
	} else if shared {
		p.Paragraph(indent, "It is shared by "+holderList(s.Holders, 0)+": it is freed only when all let go.", rootMentions(s.Holders...)...)
	} else if others := otherHolders(s.Entry); others != "" {
		p.Paragraph(indent, "It is also held by "+others+".", rootMentions(s.Holders...)...)
	}
	p.Printf("\n")
}

// contentsText says what an entry is, in the manner of a table.
func contentsText(e heap.Entry) string {
	text := e.Name
	if e.Guess {
		text += "?"
	}
	if e.Conservative {
		text += " ~"
	}
	if count := max(e.Count, e.Pieces); count > 1 {
		text = value.Count(count) + " × " + text
	}
	if e.Mixed {
		text += " and others"
	}
	switch {
	case e.Elements > 0 && e.Count > 1:
		text += ", " + value.Plural(e.Elements, "element") + " in all"
	case e.Elements > 0:
		text += ", " + value.Plural(e.Elements, "element")
	case e.External && e.Count == 1 && e.Pieces == 0:
		text += ", kept by " + value.Plural(e.Views, "view")
	}
	return text
}

// entryPhrase is contentsText for a sentence.
func entryPhrase(e heap.Entry) string {
	if e.External && e.Pieces == 0 {
		e.Name += " outside the heap"
	}
	if max(e.Count, e.Pieces) == 1 {
		return "one " + contentsText(e)
	}
	return contentsText(e)
}

// otherHolders names who else holds an entry that goes by its first holder's name.
func otherHolders(e heap.Entry) string {
	if len(e.Holders) < 2 || strings.HasPrefix(e.Path, "shared") || strings.Contains(e.Path, heap.Within) {
		return ""
	}
	return holderList(e.Holders, 1)
}

// holderList names holders from one on. A full list of three may have been cut.
func holderList(holders []string, from int) string {
	if len(holders) > 2 {
		return strings.Join(holders[from:2], ", ") + " and others"
	}
	return strings.Join(holders[from:], " and ")
}
