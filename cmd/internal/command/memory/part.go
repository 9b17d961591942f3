package memory

import (
	"context"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/value"
)

// Part returns a report on one of the parts that the memory command lists.
func Part(ctx context.Context, s *cli.Session, name string) (render.Report, error) {
	whole, err := newResidentReport(ctx, s, 0)
	if err != nil {
		return nil, err
	}
	for _, part := range append(slices.Clip(whole.Parts), whole.unexplained()) {
		if part.Name == name {
			return partReport{whole, part}, nil
		}
	}
	return nil, fmt.Errorf("the memory of this target has no part %q; the link may be for another snapshot", name)
}

type partReport struct {
	whole residentReport
	info.MemoryPart
}

func (r partReport) WriteText(p *render.Page) {
	p.Printf("%s: %s resident, or %s of the process's.\n", render.Bold(partText(r.MemoryPart)),
		aboutIf(r.whole.Estimated, value.Bytes(r.Resident)), render.Share(r.Resident, r.whole.Resident))
	if r.Size > 0 {
		p.Printf("%s is allocated or mapped.\n", value.Bytes(r.Size))
	}
	if r.Remark != "" {
		p.Printf("%s\n", render.Dim(r.Remark))
	}
	if r.Details == nil && r.Addr != 0 {
		p.Printf("One piece starts at %v.\n", r.Addr)
	}
	if r.Advice != "" {
		p.Printf("\n%s\n", render.Bold("If that is too much:"))
		p.Paragraph("", r.Advice)
	}
	r.writeDetails(p)
	r.whole.Parts = []info.MemoryPart{r.MemoryPart}
	r.whole.writeNotes(p)
}

func (r partReport) writeDetails(p *render.Page) {
	var rows [][]render.Styled
	rest := r.Resident
	for _, d := range r.Details {
		link := r.whole.ownersLink(r.MemoryPart, d.Name)
		rows = append(rows, render.CellsTo(link, value.Bytes(d.Resident), render.Share(d.Resident, r.Resident), value.Bytes(d.Size), d.Addr.String(), detailText(d)))
		rest -= d.Resident
	}
	if rows == nil {
		return
	}
	p.Printf("\n")
	p.Table("rrrll", []string{"RESIDENT", "%", "SIZE", "ONE IS AT", "WHAT"}, rows)
	if rest > 0 {
		p.Printf("Another %s is in smaller or unnamed pieces.\n", value.Bytes(rest))
	}
}

// partLink leads to the view that lists what a part holds, or else to the part's own report.
func (r residentReport) partLink(part info.MemoryPart) render.Link {
	switch part.Contents {
	case info.LiveBlocks:
		return render.ViewLink("memory")
	case info.DeadBlocks:
		return render.ViewLink("search", "by", "garbage")
	case info.Stacks:
		return render.ViewLink("stacks")
	}
	return r.detailLink(part, part.Buffers)
}

func (r residentReport) detailLink(part info.MemoryPart, name string) render.Link {
	if link := r.ownersLink(part, name); link.View != "" {
		return link
	}
	return render.ViewLink("resident", "part", part.Name)
}

// ownersLink leads to the owners of a part's memory with some name, or nowhere if the heap has no such group.
func (r residentReport) ownersLink(part info.MemoryPart, name string) render.Link {
	if part.Listed == 0 || !slices.ContainsFunc(r.external, func(g heap.Group) bool { return g.Name == name }) {
		return render.Link{}
	}
	return groupLink("kind", name)
}
