package memory

import (
	"context"

	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/value"
)

// Within returns a report like top's on the children of one entry: at most limit
// of them, after the first from.
func Within(ctx context.Context, a *heap.Analysis, tree *heap.Tree, e heap.Entry, from, limit int) (render.Report, error) {
	children, err := tree.Children(ctx, e.ID, from+max(limit, 1))
	top := topReport{reachable: reachableOf(a.Totals), shown: children[min(from, len(children)):]}
	return withinReport{top, e, from}, err
}

type withinReport struct {
	top   topReport
	focus heap.Entry
	from  int
}

func (r withinReport) WriteText(p *render.Page) {
	e := r.focus
	if e.ID == "" {
		p.Printf("Reachable: %s\n", render.Bold(r.top.String()))
	} else {
		p.Printf("%s retains %s (%s).\n", render.Bold(e.Path).To(render.BlockLink(e.Path, e.Addr)), value.Bytes(e.Retained), render.Share(e.Retained, r.top.total()))
	}
	if what := EntryText(e); what != "" {
		p.Printf("It is %s.\n", what)
	}
	switch n := len(r.top.shown); {
	case e.Children == 0 && e.ID != "":
		p.Printf("It retains nothing but itself.\n")
	case r.from > 0:
		p.Printf("Within it, after the largest %s: %s%s\n", value.Count(r.from), value.Count(e.Children-r.from), render.Showing(n, int64(max(e.Children-r.from, 0))))
	case n < e.Children:
		p.Printf("Within it: %s%s\n", value.Plural(e.Children, "part"), render.Showing(n, int64(e.Children)))
	}
	var rows []render.PathRow
	for _, child := range r.top.shown {
		row := entryRow(child, e.Retained)
		row.What = row.What.To(render.BlockLink(child.Path, child.Addr))
		rows = append(rows, row)
	}
	if rows != nil {
		render.PathRows(p, []string{"RETAINED", "%"}, rows)
	}
	r.top.shown = append(r.top.shown, e)
	r.top.writeNotes(p)
}
