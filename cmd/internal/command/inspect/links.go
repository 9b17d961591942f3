package inspect

import (
	"slices"

	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
)

var _ render.Linked = globalsReport{}

func (r globalsReport) Links(p *render.Page) {
	for _, g := range r.Globals {
		p.Link(g.Path, render.ValueLink(g.Path))
	}
}

// summary is a value on one line, which in the explorer leads to that value.
func summary(v value.Value, width int) render.Styled {
	return render.Plain(value.Summary(v, width)).To(render.BlockLink("", render.BlockOf(v)))
}

// WithFirst returns the report with one thread moved to the front, if it has that.
func (r StackReport) WithFirst(id int) StackReport {
	if i := slices.IndexFunc(r.Threads, func(t stack.Thread) bool { return t.ID == id }); i >= 0 && id != 0 {
		r.Threads = slices.Concat(r.Threads[i:i+1], r.Threads[:i], r.Threads[i+1:])
		r.Threads[0].Idle = false
	}
	return r
}
