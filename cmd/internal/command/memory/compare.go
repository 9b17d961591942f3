package memory

import (
	"context"
	"slices"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/value"
)

// A Comparison is all that diff finds between two targets that stay open.
type Comparison struct{ all diffReport }

// Compare compares the targets of two sessions.
func Compare(ctx context.Context, earlier, later *cli.Session) (Comparison, error) {
	before, err := sideOf(ctx, earlier)
	if err != nil {
		return Comparison{}, err
	}
	after, err := sideOf(ctx, later)
	if err != nil {
		return Comparison{}, err
	}
	all, err := diff(ctx, later, before, after)
	return Comparison{all}, err
}

// Changes returns every change, most growth first.
func (c Comparison) Changes() []heap.Change { return c.all.Entries }

// Whole returns the change of all reachable memory, whose path is empty.
func (c Comparison) Whole() heap.Change {
	return heap.Change{Delta: c.all.Delta, Old: c.all.Old, New: c.all.New}
}

// ChangeText says in a few words what changed, and by how much.
func ChangeText(c heap.Change) string { return signed(c.Delta, value.Bytes) + " " + changeWhat(c) }

// Report returns diff's report on the changes at a path and below it, or on all if
// the path is empty. Each table has at most limit rows.
func (c Comparison) Report(path string, limit int) render.Report {
	r := c.all
	if path != "" {
		parents := map[string]string{}
		for _, change := range r.Entries {
			parents[change.Path] = change.Parent
		}
		r.Types, r.Entries = nil, slices.DeleteFunc(slices.Clone(r.Entries), func(change heap.Change) bool {
			at := change.Path
			for steps := 0; at != path && at != "" && steps < len(parents); steps++ {
				at = parents[at]
			}
			return at != path
		})
	}
	return comparisonReport{r.firstOf(limit), path, max(len(r.Entries), len(r.Types)), limit}
}

type comparisonReport struct {
	diffReport
	path        string
	rows, limit int
}

func (r comparisonReport) WriteText(p *render.Page) {
	r.diffReport.WriteText(p)
	if r.limit > 0 && r.rows > r.limit {
		p.Printf("%s%s\n", value.Plural(r.rows, "row"), render.Showing(r.limit, int64(r.rows)))
	}
	if r.path == "" {
		return
	}
	const searched = 2000
	entries, _ := r.tree.Top(p.Context(), searched) // then there is merely no link
	if i := slices.IndexFunc(entries, func(e heap.Entry) bool { return e.Path == r.path }); i >= 0 {
		p.Printf("\n%s\n", render.Plain("What it retains now").To(render.EntryLink(r.path, entries[i].ID)))
	}
}
