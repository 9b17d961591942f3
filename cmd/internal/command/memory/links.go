package memory

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/heap"
)

// These say where the text of each report leads in the explorer.
var (
	_ render.Linked = topReport{}
	_ render.Linked = whyReport{}
	_ render.Linked = findReport{}
	_ render.Linked = (*heapReport)(nil)
	_ render.Linked = diffReport{}
)

func (r topReport) Links(p *render.Page) {
	for _, e := range r.shown {
		p.Link(e.Path, render.EntryLink(e.Path, e.ID))
	}
	for _, s := range r.Suspects {
		p.Link(strings.TrimPrefix(s.Path, "shared: "), render.EntryLink(s.Path, s.ID))
	}
}

func (r whyReport) Links(p *render.Page) {
	for _, path := range r.Paths {
		p.Link(path.Expr, render.BlockLink(path.Expr, r.Block.Addr))
	}
	linkMatches(p, r.Referrers.List)
}

func (r findReport) Links(p *render.Page) { linkMatches(p, r.list) }

// linkMatches leaves out a path that several blocks have, as a shortened one may be.
// Their addresses lead to each.
func linkMatches(p *render.Page, matches []heap.Match) {
	seen := map[string]bool{}
	for _, m := range matches {
		link := render.BlockLink(m.Path, m.Addr)
		if seen[m.Path] {
			link = render.Link{}
		}
		p.Link(m.Path, link)
		seen[m.Path] = true
	}
}

// rootMentions are the names of roots, each of which leads to its value if it is a global.
func rootMentions(names ...string) (mentions []render.Mention) {
	for _, name := range names {
		mentions = append(mentions, render.Mention{Text: name, Link: render.NameLink(name)})
	}
	return mentions
}

func groupLink(by, name string) render.Link {
	return render.ViewLink("search", "by", "group", "grouping", by, "text", name)
}

func (r *heapReport) Links(p *render.Page) {
	for _, g := range slices.Concat(r.Groups, r.External) {
		p.Link(g.Name, groupLink(r.By, g.Name))
	}
}

func (r diffReport) Links(p *render.Page) {
	for _, g := range slices.Concat(r.after.types, r.after.External) {
		p.Link(g.Name, groupLink(r.after.by, g.Name))
	}
	for _, c := range r.Entries {
		p.Link(c.Path, render.ViewLink("growth", "at", c.Path))
	}
}
