package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/value"
)

// Diff is the diff command.
var Diff = &cli.Command{
	Name:    "diff",
	Args:    "OLD NEW",
	Summary: "Show what grew between two targets",
	Help: `Compare two cores, snapshots or processes of one program, by the paths that
retain memory and by type. Addresses play no part, so the collector may have
moved everything in between. Without type files, blocks are grouped by shape.`,
	Examples: []string{"diff before.core after.core", "diff before.core 4242"},
	Flags:    diffFlags,
}

func diffFlags(flags *pflag.FlagSet) cli.Action {
	limit := cli.LimitFlag(flags, 15)
	opener := cli.OpenFlags(flags)
	return func(ctx context.Context, s *cli.Session, args []string) (_ render.Report, err error) {
		var sides [2]side
		for i, target := range args {
			other, openErr := opener(s).Open(ctx, target)
			if openErr != nil {
				return nil, openErr
			}
			defer func() { err = errors.Join(err, other.Process().Close()) }()
			sides[i], err = sideOf(ctx, other)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", target, err)
			}
		}
		report, err := diff(ctx, s, sides[0], sides[1])
		return report.firstOf(*limit), err
	}
}

// A side is one of the two heaps of a diff.
type side struct {
	*heap.Analysis
	tree     *heap.Tree
	types    []heap.Group
	by       string // what those are grouped by
	program  string
	coverage *coverage
}

func sideOf(ctx context.Context, s *cli.Session) (side, error) {
	a, tree, err := Dominators(ctx, s, "diff")
	if err != nil {
		return side{}, err
	}
	by := "type"
	types, err := a.Groups(ctx, by)
	if err != nil && ctx.Err() == nil { // the runtime has no types
		by = "shape"
		types, err = a.Groups(ctx, by)
	}
	if err != nil {
		return side{}, err
	}
	covered, err := coverageOf(ctx, s)
	return side{a, tree, types, by, filepath.Base(s.Process().Executable().Path), covered}, err
}

func diff(ctx context.Context, s *cli.Session, before, after side) (diffReport, error) {
	if before.program != after.program {
		s.Notef("the targets run different programs, %s and %s", before.program, after.program)
	}
	changes, err := heap.Diff(ctx, before.tree, after.tree)
	r := diffReport{
		Old: before.Bytes + before.ExternalBytes, New: after.Bytes + after.ExternalBytes,
		Entries: changes, tree: after.tree, completeness: completenessOf(before.Missing, after.Missing),
	}
	r.Delta = r.New - r.Old
	if before.coverage != nil && after.coverage != nil {
		r.growth = after.coverage.since(before.coverage)
		r.ResidentDelta, r.ExplainedDelta, r.Estimated = &r.growth.Resident, &r.growth.Listed, r.growth.Estimated
	}
	types := map[string]typeChange{}
	for _, g := range slices.Concat(before.types, before.External) {
		c := types[g.Name]
		types[g.Name] = typeChange{g.Name, c.Bytes - g.Bytes, c.Blocks - g.Blocks, render.Link{}}
	}
	for _, g := range slices.Concat(after.types, after.External) {
		c := types[g.Name]
		types[g.Name] = typeChange{g.Name, c.Bytes + g.Bytes, c.Blocks + g.Blocks, groupLink(after.by, g.Name)}
	}
	maps.DeleteFunc(types, func(_ string, c typeChange) bool { return c.Bytes == 0 })
	r.Types = slices.AppendSeq([]typeChange{}, maps.Values(types))
	slices.SortFunc(r.Types, func(a, b typeChange) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name)) })
	return r, err
}

func (r diffReport) firstOf(limit int) diffReport {
	r.Entries, r.Types = cli.FirstOf(r.Entries, limit), cli.FirstOf(r.Types, limit)
	return r
}

type diffReport struct {
	Old     int64         `json:"old_bytes"`
	New     int64         `json:"new_bytes"`
	Delta   int64         `json:"delta_bytes"`
	Entries []heap.Change `json:"entries"`
	Types   []typeChange  `json:"types"`
	completeness

	// These are absent for a runtime that does not account for its memory.
	ResidentDelta  *int64 `json:"resident_delta_bytes,omitempty"`
	ExplainedDelta *int64 `json:"explained_delta_bytes,omitempty"`
	Estimated      bool   `json:"resident_estimated,omitempty"`
	growth         *coverage
	tree           *heap.Tree // of the later heap
}

type typeChange struct {
	Name   string      `json:"name"`
	Bytes  int64       `json:"delta_bytes"`
	Blocks int64       `json:"delta_blocks"`
	link   render.Link // to its blocks, if the later heap has any
}

func signed(n int64, format func(int64) string) string {
	if n > 0 {
		return "+" + format(n)
	}
	return format(n)
}

func changeWhat(c heap.Change) string {
	if c.OldCount != c.NewCount && max(c.OldCount, c.NewCount) > 1 {
		return fmt.Sprintf("%s, %s → %s", c.Name, value.Count(c.OldCount), value.Count(c.NewCount))
	}
	return c.Name
}

func (r diffReport) WriteText(p *render.Page) {
	defer r.warn(p)
	p.Printf("Reachable: %s, from %s to %s\n", render.Bold(signed(r.Delta, value.Bytes)), value.Bytes(r.Old), value.Bytes(r.New))
	if r.growth != nil {
		r.growth.writeGrowth(p)
	}
	p.Printf("\n")
	if len(r.Entries) == 0 {
		p.Printf("Every root retains as much as before.\n")
		return
	}
	var paths []render.PathRow
	for _, c := range r.Entries {
		paths = append(paths, render.PathRow{
			ID: c.Path, Parent: c.Parent, Figures: []string{signed(c.Delta, value.Bytes), value.Bytes(c.New)},
			Path: render.Plain(c.Path).To(render.ViewLink("growth", "at", c.Path)), What: render.Dim(changeWhat(c)).To(render.BlockLink("", c.Addr)),
		})
	}
	render.PathTree(p, []string{"CHANGE", "NOW"}, paths)
	if len(r.Types) == 0 {
		return
	}
	var rows [][]render.Styled
	for _, c := range r.Types {
		rows = append(rows, render.CellsTo(c.link, signed(c.Bytes, value.Bytes), signed(c.Blocks, value.Count), c.Name))
	}
	p.Printf("\n")
	p.Table("rrl", []string{"CHANGE", "BLOCKS", "TYPE"}, rows)
}
