package memory

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// Resident is the memory command.
var Resident = &cli.Command{
	Name:    "memory",
	Args:    "TARGET",
	Summary: "Show where the resident memory is, inside and outside the heap",
	Help: `Divide the resident size (RSS) into parts that add up: the collector's heaps,
stacks, what malloc has handed out and to whom, what it keeps free, and files.
Then say what is worth trying. Start here when a process is too big.

RESIDENT is what is in physical memory, and SIZE what is allocated or mapped.
A part marked ~ is found by taking every word of C's that looks like a pointer
for one. A core does not record which pages were resident, so its figures are
estimates; a process, and a snapshot made by dump, are exact.`,
	Examples: []string{"memory 4242", "memory before.core --limit 0"},
	Flags:    residentFlags,
}

func residentFlags(flags *pflag.FlagSet) cli.Action {
	limit := cli.LimitFlag(flags, 3)
	flags.Lookup("limit").Usage = "show at most `N` details of each part; 0 shows all, and the smallest parts too"
	return func(ctx context.Context, s *cli.Session, _ []string) (render.Report, error) {
		return newResidentReport(ctx, s, *limit)
	}
}

func newResidentReport(ctx context.Context, s *cli.Session, limit int) (residentReport, error) {
	m, err := residentMemory(ctx, s)
	r := residentReport{Memory: m, limit: limit}
	analyzer, hasHeap := s.Runtime().(lang.HeapAnalyzer)
	if err != nil || !hasHeap || m.Listed() == 0 {
		return r, err
	}
	a, err := analyzer.Heap(ctx) // the accountant has made it
	if err == nil {
		r.external = a.External
	}
	return r, err
}

func residentMemory(ctx context.Context, s *cli.Session) (info.Memory, error) {
	runtime, err := cli.As[lang.Runtime](s, "memory")
	if accountant, ok := runtime.(lang.MemoryAccountant); ok {
		return accountant.Memory(ctx)
	}
	if err != nil && !errors.Is(err, decode.ErrNoRuntime) {
		return info.Memory{}, err
	}
	return decode.ProcessMemory(ctx, s.Process())
}

type residentReport struct {
	info.Memory
	limit    int
	external []heap.Group // the memory outside the heap whose owners can be listed
}

func (r residentReport) WriteText(p *render.Page) {
	p.Printf("Resident: %s\n\n", render.Bold(aboutIf(r.Estimated, value.Bytes(r.Resident))))
	var rows [][]render.Styled
	row := func(resident int64, size, name string, link render.Link) {
		rows = append(rows, render.CellsTo(link, value.Bytes(resident), render.Share(resident, r.Resident), size, name))
	}
	addDetails := func(part info.MemoryPart) {
		for _, d := range cli.FirstOf(part.Details, r.limit) {
			if !r.isMinor(d.Resident) {
				row(d.Resident, value.Bytes(d.Size), "  "+detailText(d), r.detailLink(part, d.Name))
			}
		}
	}
	var small info.MemoryDetail
	for _, part := range r.Parts {
		if r.isMinor(part.Resident) {
			small.Count, small.Resident, small.Size = small.Count+1, small.Resident+part.Resident, small.Size+part.Size
			continue
		}
		row(part.Resident, value.Bytes(part.Size), partText(part), r.partLink(part))
		if part.Remark != "" {
			rows = append(rows, render.Cells("", "", "", "  "+part.Remark))
		}
		addDetails(part)
	}
	if small.Count > 0 {
		row(small.Resident, value.Bytes(small.Size), "("+value.Plural(small.Count, "small part")+"; --limit 0 shows all)", render.Link{})
	}
	rest := r.unexplained()
	row(rest.Resident, "", rest.Name, r.partLink(rest))
	addDetails(rest)
	p.Table("rrrl", []string{"RESIDENT", "%", "SIZE", "WHAT"}, rows)
	r.writeAdvice(p)
	r.writeNotes(p)
}

// unexplained returns what no part has, as one more.
func (r residentReport) unexplained() info.MemoryPart {
	return info.MemoryPart{Name: "unexplained", Resident: r.Unexplained, Details: r.Mappings}
}

func partText(part info.MemoryPart) string {
	if part.Conservative {
		return part.Name + " ~"
	}
	return part.Name
}

func detailText(d info.MemoryDetail) string {
	if d.Count > 1 {
		return value.Count(d.Count) + " × " + d.Name
	}
	return d.Name
}

// isMinor reports whether some bytes are too few for a row of their own.
func (r residentReport) isMinor(bytes int64) bool {
	const leastShare = 200
	return r.limit != 0 && bytes*leastShare < r.Resident
}

func (r residentReport) writeAdvice(p *render.Page) {
	if r.Swapped > 0 {
		p.Printf("\nAnother %s is in swap.\n", value.Bytes(r.Swapped))
	}
	if len(r.Advice) > 0 {
		p.Printf("\n%s\n", render.Bold("Worth trying:"))
	}
	for _, advice := range r.Advice {
		p.Paragraph("  ", advice)
	}
}

func (r residentReport) writeNotes(p *render.Page) {
	if slices.ContainsFunc(r.Parts, func(part info.MemoryPart) bool { return part.Conservative && !r.isMinor(part.Resident) }) {
		p.Notef("~ marks what was " + conservativeText)
	}
	if r.Estimated {
		p.Notef("a core does not record which pages were resident: those that are not all zeroes are counted, and files that are only read are not; dump makes a snapshot that does record it")
	}
	completenessOf(r.Missing).warn(p)
}

const conservativeText = "found by taking every word of C's that looks like a pointer for one; a chunk goes to the owner nearest to it"

func aboutIf(estimated bool, amount string) string {
	if estimated {
		return "about " + amount
	}
	return amount
}
