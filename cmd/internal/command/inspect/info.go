// Package inspect holds the commands that look at a target's values and stacks.
package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// Info is the info command.
var Info = &cli.Command{
	Name:    "info",
	Args:    "TARGET",
	Summary: "Say what ran, how it stopped and where its memory is",
	Help: `Show the executable, the release and backend, the fatal signal, threads and
domains, what the collector was doing, and how the process's memory divides.

Sizes are the runtime's own counts of what is mapped, so blocks include those
that are dead and not yet swept. For what is reachable, use heap; for all of the
resident size, use memory.`,
	Examples: []string{"info core", "info 4242 --json"},
	Needs:    cli.AsFound,
	Flags: func(*pflag.FlagSet) cli.Action {
		return func(ctx context.Context, s *cli.Session, _ []string) (render.Report, error) {
			t, err := cli.As[lang.Describer](s, "info")
			if err != nil {
				return nil, err
			}
			report := infoReport{Report: t.Info(), title: s.Runtime().Name()}
			for _, other := range s.Runtimes()[1:] {
				report.Facts = append(report.Facts, info.Fact{Name: "also runs", Text: other.Name() + "; choose it with --runtime"})
			}
			report.Largest, err = largestParts(ctx, s, report.Report)
			return report, err
		}
	},
}

// largestParts says what the resident size is made of, if much lies outside the
// heap. That takes an analysis of the heap, so a large process is left to the memory command.
func largestParts(ctx context.Context, s *cli.Session, r info.Report) ([]info.MemoryPart, error) {
	const leastOutside, mostResident, leastShare = 32e6, 1e9, 50
	accountant, ok := s.Runtime().(lang.MemoryAccountant)
	if !ok || len(r.Memory) == 0 || r.Resident == 0 || r.Resident > mostResident || r.Memory[len(r.Memory)-1].Bytes < leastOutside {
		return nil, nil
	}
	m, err := accountant.Memory(ctx)
	if len(m.Missing) > 0 { // which the memory command explains
		return nil, err
	}
	return slices.DeleteFunc(m.Parts, func(p info.MemoryPart) bool { return p.Resident*leastShare < m.Resident }), err
}

type infoReport struct {
	info.Report
	Largest []info.MemoryPart `json:"largest_resident_parts,omitempty"`

	title string // the runtime's name as a person writes it
}

func (r infoReport) WriteText(p *render.Page) {
	row := func(name string, text render.Styled) {
		p.Printf("%s %s\n", render.Dim(fmt.Sprintf("%-10s", name)), text)
	}
	row("executable", render.Plain(r.Executable))
	if len(r.Args) > 1 {
		row("arguments", render.Plain(strings.Join(r.Args[1:], " ")))
	}
	row("runtime", render.Bold(strings.Join(strings.Fields(r.title+" "+r.Version), " ")+", "+r.Backend+", "+r.Arch))
	row("process", render.Plain(r.process()))
	if r.Signal != "" {
		row("signal", render.Red(r.signal()))
	}
	for _, fact := range r.Facts {
		row(fact.Name, render.Plain(fact.Text))
	}
	if len(r.Memory) > 0 {
		var rows [][]render.Styled
		for _, part := range r.Memory {
			rows = append(rows, render.CellsTo(render.ViewLink("resident"), value.Bytes(part.Bytes), part.Name))
		}
		p.Printf("\n")
		p.Table("rl", []string{"mapped", "memory"}, rows)
	}
	if r.Resident > 0 {
		p.Printf("\n%s is resident; the memory command says where.\n", value.Bytes(r.Resident))
	}
	var largest [][]render.Styled
	for _, part := range r.Largest {
		largest = append(largest, render.CellsTo(render.ViewLink("resident", "part", part.Name), "  "+value.Bytes(part.Resident), part.Name))
	}
	p.Table("rl", nil, largest)
	for _, note := range r.Notes {
		p.Notef("%s", note)
	}
}

func (r infoReport) process() string {
	if r.Threads == 0 {
		return "unknown: the target lacks its threads"
	}
	text := fmt.Sprint(r.PID)
	if r.Live {
		text += " (live)"
	}
	text += ", " + value.Plural(r.Threads, "thread")
	if r.Domains > 1 {
		text += ", " + value.Plural(r.Domains, "domain")
	}
	return text
}

func (r infoReport) signal() string {
	text := fmt.Sprintf("%s in thread %d", r.Signal, r.SignalThread)
	if r.FaultAddr != nil {
		text += ", at address " + r.FaultAddr.String()
	}
	return text
}
