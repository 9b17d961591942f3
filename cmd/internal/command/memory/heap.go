package memory

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// Heap is the heap command.
var Heap = &cli.Command{
	Name:    "heap",
	Args:    "TARGET",
	Summary: "Count what is reachable, by kind, shape, closure or type",
	Help: `Count the blocks that the roots keep alive, and the memory that those keep
outside the heap. Also say how much is garbage that the collector has not yet
freed, and how much is free.

  --by kind      blocks, strings, closures, floats...
  --by shape     tag and size
  --by closure   closures only, by function and source line
  --by type      from globals, closures and frames; needs the .cmt files

Duplicate strings are looked for if there are up to 250,000 strings, and
otherwise with --duplicates. A live process stops only while it is copied.`,
	Examples: []string{"heap 4242", "heap core --by closure", "heap core --by type --types _build/default"},
	Flags:    heapFlags,
}

func heapFlags(flags *pflag.FlagSet) cli.Action {
	by := flags.String("by", "kind", "group by `WHAT`: kind, shape, closure or type")
	duplicates := flags.Bool("duplicates", false, "list duplicate strings, however many strings there are")
	limit := cli.LimitFlag(flags, 20)
	return func(ctx context.Context, s *cli.Session, _ []string) (render.Report, error) {
		if !slices.Contains([]string{"kind", "shape", "closure", "type"}, *by) {
			return nil, cli.Usagef("--by takes kind, shape, closure or type, not %q", *by)
		}
		runtime, a, err := analysis(ctx, s, "heap")
		if err != nil {
			return nil, err
		}
		groups, err := a.Groups(ctx, *by)
		if err != nil {
			return nil, err
		}
		r := &heapReport{
			reachable: reachableOf(a.Totals), Unreached: a.Garbage, Free: a.Free,
			By: *by, Groups: cli.FirstOf(groups, *limit), External: a.External, all: groups,
		}
		if r.Complete {
			r.Garbage = &r.Unreached
		}
		if *by == "type" {
			r.Untyped = new(untypedBytes(groups))
		}
		r.skipped = !*duplicates && *by == "kind" && slices.ContainsFunc(groups, func(g heap.Group) bool {
			return g.Name == "string" && g.Blocks > 250_000
		})
		if *duplicates {
			r.Duplicates, err = findDuplicates(ctx, runtime, *limit)
		} else if *by == "kind" && !r.skipped {
			r.Duplicates, err = findDuplicates(ctx, runtime, 3)
		}
		return r, err
	}
}

func untypedBytes(groups []heap.Group) (bytes int64) {
	for _, g := range groups {
		if strings.HasPrefix(g.Name, heap.Untyped) {
			bytes += g.Bytes
		}
	}
	return bytes
}

type heapReport struct {
	reachable
	// Unreached is garbage if the analysis is complete. Otherwise Garbage is null.
	Unreached  int64             `json:"unreached_bytes"`
	Garbage    *int64            `json:"garbage_bytes"`
	Free       int64             `json:"free_bytes"`
	Untyped    *int64            `json:"untyped_bytes,omitempty"`
	By         string            `json:"by"`
	Groups     []heap.Group      `json:"groups"`
	External   []heap.Group      `json:"external"`
	Duplicates *duplicateStrings `json:"duplicate_strings,omitempty"`

	all     []heap.Group
	skipped bool // there were too many strings to compare unasked
}

type duplicateStrings struct {
	Wasted  int64             `json:"wasted_bytes"`
	Strings []duplicateString `json:"strings"`
}

type duplicateString struct {
	heap.Duplicate
	Length int    `json:"length"`
	Text   string `json:"text"`
}

// bothEnds quotes a string, less the middle of a long one. Strings that start
// alike often differ at the end.
func bothEnds(text []byte) string {
	const head, tail = 22, 12
	if len(text) <= head+tail+5 {
		return value.Quote(text)
	}
	return value.Quote(text[:head]) + "..." + value.Quote(text[len(text)-tail:])
}

func findDuplicates(ctx context.Context, runtime lang.HeapAnalyzer, limit int) (*duplicateStrings, error) {
	all, err := runtime.DuplicateStrings(ctx)
	r := &duplicateStrings{Strings: []duplicateString{}}
	for _, d := range all {
		r.Wasted += d.Wasted
	}
	for _, d := range cli.FirstOf(all, limit) {
		r.Strings = append(r.Strings, duplicateString{d, len(d.Content), bothEnds(d.Content)})
	}
	return r, err
}

func (r *heapReport) WriteText(p *render.Page) {
	p.Printf("Reachable: %s\n", render.Bold(r.String()))
	if r.Garbage != nil {
		p.Printf("Garbage:   %s not yet collected\n", value.Bytes(*r.Garbage))
	} else {
		p.Printf("Unreached: %s, some of which may be live\n", value.Bytes(r.Unreached))
	}
	p.Printf("Free:      %s\n\n", value.Bytes(r.Free))
	rows := r.groupRows(r.Groups, r.Bytes)
	if rest := r.all[len(r.Groups):]; len(rest) > 0 {
		others := heap.Group{Name: "(" + value.Count(len(rest)) + " more; --limit 0 shows all)"}
		for _, g := range rest {
			others.Blocks, others.Bytes = others.Blocks+g.Blocks, others.Bytes+g.Bytes
		}
		rows = append(rows, groupRow(others, r.Bytes, render.Link{}))
	}
	p.Table("rrrl", []string{"BYTES", "%", "BLOCKS", strings.ToUpper(r.By)}, rows)
	if r.Untyped != nil {
		p.Printf("\n%s (%s) stayed untyped.\n", value.Bytes(*r.Untyped), render.Share(*r.Untyped, r.Bytes))
	}
	if len(r.External) > 0 && r.By == "kind" {
		p.Printf("\n")
		p.Table("rrrl", []string{"BYTES", "%", "COUNT", "OUTSIDE THE HEAP"}, r.groupRows(r.External, r.ExternalBytes))
	}
	r.writeDuplicates(p)
	r.warn(p)
}

func (r *heapReport) groupRows(groups []heap.Group, total int64) (rows [][]render.Styled) {
	for _, g := range groups {
		rows = append(rows, groupRow(g, total, groupLink(r.By, g.Name)))
	}
	return rows
}

// groupLink leads to the blocks of a group.
func groupLink(by, name string) render.Link {
	return render.ViewLink("search", "by", "group", "grouping", by, "text", name)
}

func groupRow(g heap.Group, total int64, link render.Link) []render.Styled {
	return render.CellsTo(link, value.Bytes(g.Bytes), render.Share(g.Bytes, total), value.Count(g.Blocks), g.Name)
}

func (r *heapReport) writeDuplicates(p *render.Page) {
	if r.skipped {
		p.Printf("\n%s\n", render.Dim("--duplicates looks for duplicate strings."))
	}
	if r.Duplicates == nil {
		return
	}
	p.Printf("\nDuplicate strings waste %s.\n", value.Bytes(r.Duplicates.Wasted))
	var rows [][]render.Styled
	for _, d := range r.Duplicates.Strings {
		rows = append(rows, render.Cells(value.Bytes(d.Wasted), value.Count(d.Copies), d.Addr.String(), d.Text))
	}
	if len(rows) > 0 {
		p.Table("rrll", []string{"WASTED", "COPIES", "ONE IS AT", "STRING"}, rows)
	}
}
