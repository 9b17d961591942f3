package memory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// A coverage is the part of a report that says how much of the resident size,
// or of its growth, the dominator tree explains.
type coverage struct {
	Resident  int64 `json:"resident_bytes"`
	Listed    int64 `json:"explained_bytes"`
	Estimated bool  `json:"resident_estimated,omitempty"`

	rest []info.MemoryDetail // the parts, less what is listed
}

// coverageOf returns nil for a runtime that does not account for its memory.
func coverageOf(ctx context.Context, s *cli.Session) (*coverage, error) {
	runtime, ok := s.Runtime().(lang.MemoryAccountant)
	if !ok {
		return nil, nil
	}
	m, err := runtime.Memory(ctx)
	c := &coverage{Resident: m.Resident, Listed: m.Listed(), Estimated: m.Estimated}
	for _, part := range m.Parts {
		c.rest = append(c.rest, info.MemoryDetail{Name: part.Name, Resident: part.Resident - part.Listed})
	}
	c.rest = append(c.rest, info.MemoryDetail{Name: "unexplained", Resident: m.Unexplained})
	return c, err
}

// since returns the change from an earlier coverage to c.
func (c *coverage) since(before *coverage) *coverage {
	change := &coverage{
		Resident: c.Resident - before.Resident, Listed: c.Listed - before.Listed,
		Estimated: c.Estimated || before.Estimated, rest: slices.Clone(c.rest),
	}
	for _, old := range before.rest {
		i := slices.IndexFunc(change.rest, func(d info.MemoryDetail) bool { return d.Name == old.Name })
		if i < 0 {
			i, change.rest = len(change.rest), append(change.rest, info.MemoryDetail{Name: old.Name})
		}
		change.rest[i].Resident -= old.Resident
	}
	return change
}

// largest names the parts that matter most among those not listed, or returns "" if none matters.
func (c *coverage) largest(format func(int64) string) string {
	const most, leastShare = 2, 20
	abs := func(n int64) int64 { return max(n, -n) }
	slices.SortStableFunc(c.rest, func(a, b info.MemoryDetail) int { return cmp.Compare(abs(b.Resident), abs(a.Resident)) })
	var names []string
	for _, d := range cli.FirstOf(c.rest, most) {
		if abs(d.Resident)*leastShare > max(abs(c.Resident), abs(c.Listed)) {
			names = append(names, fmt.Sprintf("%s (%s)", d.Name, format(d.Resident)))
		}
	}
	return strings.Join(names, " and ")
}

// writeShare says how much of the resident size top explains.
func (c *coverage) writeShare(p *render.Page) {
	c.write(p, value.Bytes, render.Share(c.Listed, c.Resident))
}

// writeGrowth says how much of a change in the resident size diff explains.
func (c *coverage) writeGrowth(p *render.Page) {
	format := func(n int64) string { return signed(n, value.Bytes) }
	explained := format(c.Listed)
	if c.Resident > 0 && c.Listed >= 0 && c.Listed <= c.Resident {
		explained = render.Share(c.Listed, c.Resident)
	}
	c.write(p, format, explained)
}

func (c *coverage) write(p *render.Page, format func(int64) string, explained string) {
	text := fmt.Sprintf("Resident: %s, of which that is %s.", aboutIf(c.Estimated, format(c.Resident)), explained)
	if rest := c.largest(format); rest != "" {
		text += " The largest of the rest: " + rest + "; see memory."
	}
	p.Paragraph("", text, render.Mention{Text: "see memory", Link: render.ViewLink("resident")})
}
