package record

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/recording"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/value"
)

// A Report is the summary of a profile.
type Report struct {
	recording.Summary
	// Survivors holds the lines whose blocks outlive their first collection, most first.
	Survivors []recording.Line `json:"survivors,omitempty"`
	// Headline is the summary's opening sentences.
	Headline []string `json:"headline"`
	File     string   `json:"file,omitempty"`

	live bool
	left int // the most rows that a table has lost to the limit
}

// NewReport summarises p, with at most limit rows in each table, 0 meaning all.
func NewReport(p *recording.Profile, limit int) Report {
	r := Report{Summary: p.Summarise()}
	r.Survivors = slices.DeleteFunc(slices.Clone(r.Lines), func(l recording.Line) bool { return l.Survived == 0 })
	slices.SortStableFunc(r.Survivors, func(a, b recording.Line) int { return cmp.Compare(b.Survived, a.Survived) })
	if limit > 0 {
		r.left = max(len(r.Functions), len(r.Lines), limit) - limit
	}
	r.Functions, r.Lines, r.Survivors = cli.FirstOf(r.Functions, limit), cli.FirstOf(r.Lines, limit), cli.FirstOf(r.Survivors, limit)
	if slices.ContainsFunc(r.Lines, func(l recording.Line) bool { return strings.Contains(l.Position, ":~") }) {
		r.Notes = append(slices.Clip(r.Notes), "a line marked ~ is that of the nearest call: the program was stripped of its line table")
	}
	r.Headline = r.headline()
	return r
}

// NewPartReport is NewReport for some of a profile's stacks.
func NewPartReport(whole, part *recording.Profile, limit int) Report {
	r := NewReport(part, limit)
	all := whole.Summarise().Total
	r.Headline = []string{fmt.Sprintf("These stacks have %s of the profile's %s (%s).", r.amount(r.Total), r.amount(all), percent(r.Total, all))}
	return r
}

func (r Report) amount(n int64) string { return r.Event.Amount(n) }

func (r Report) share(n int64) string { return percent(n, r.Total) }

func percent(part, whole int64) string {
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(max(whole, 1)))
}

func (r Report) headline() []string {
	taken := fmt.Sprintf("%s of %s in %.1f s: ", value.Plural(r.Samples, "sample"), path.Base(r.Program), r.Duration)
	switch r.Event {
	case recording.CPU:
		use := float64(r.Total) / float64(time.Second) / max(r.Duration, 1e-9)
		if r.Samples == 0 {
			return []string{taken + "it did not run.", "To see what it waits for, use --event wall."}
		}
		return []string{taken + fmt.Sprintf("%s of CPU, or %.0f%% of one processor.", r.amount(r.Total), 100*use), r.collector()}
	case recording.Wall:
		lines := []string{taken + r.amount(r.Total) + " over all threads.", r.collector()}
		if r.Idle > 0 {
			lines = append(lines, fmt.Sprintf("Left out: %s in threads that slept outside the program's code.", r.amount(r.Idle)))
		}
		return lines
	case recording.Alloc:
		return []string{
			taken + fmt.Sprintf("%s allocated, or %s/s.", r.amount(r.Total), r.amount(int64(float64(r.Total)/max(r.Duration, 1e-9)))),
			fmt.Sprintf("%s (%s) survived a first collection.", r.amount(r.Survived), r.share(r.Survived)),
		}
	}
	return []string{r.amount(r.Total) + " in all."}
}

func sum(parts []recording.Part) (total int64) {
	for _, part := range parts {
		total += part.Value
	}
	return total
}

func (r Report) collector() string {
	if len(r.Collector) == 0 {
		return "No sample was in the collector."
	}
	var parts []string
	for _, part := range r.Collector {
		parts = append(parts, part.Name+" "+r.share(part.Value))
	}
	return fmt.Sprintf("The collector took %s: %s.", r.share(sum(r.Collector)), strings.Join(parts, ", "))
}

// WriteText implements [render.Report].
func (r Report) WriteText(p *render.Page) {
	for _, line := range r.Headline {
		p.Printf("%s\n", line)
	}
	if r.live {
		p.Printf("%s\n", render.Dim(fmt.Sprintf("%d lost, %d truncated, %d late. Ctrl-C ends the recording.", r.Lost, r.Truncated, r.Late)))
	}
	if r.Total > 0 {
		r.writeTables(p)
	}
	if r.left > 0 && !r.live {
		p.Printf("%s\n", render.Dim("("+value.Plural(r.left, "more row")+"; --limit 0 shows all)"))
	}
	if r.File != "" {
		p.Printf("\nSaved in %s. To see its flame graph: camlscope web %s\n", render.Bold(r.File), r.File)
	}
	for _, note := range r.Notes {
		p.Notef("%s", note)
	}
}

func (r Report) writeTables(p *render.Page) {
	table := func(layout string, heading []string, rows [][]render.Styled) {
		if len(rows) > 0 {
			p.Printf("\n")
			p.Table(layout, heading, rows)
		}
	}
	var rows [][]render.Styled
	if r.Event == recording.Wall {
		rows = append(rows, render.Cells(r.share(r.Total-sum(r.Waits)), "running, or ready to"))
		for _, wait := range r.Waits {
			rows = append(rows, render.Cells(r.share(wait.Value), "waiting for "+wait.Name))
		}
		table("rl", []string{"Share", "State"}, rows)
	}
	rows = nil
	for _, f := range r.Functions {
		rows = append(rows, render.CellsTo(functionLink(f.Name), r.share(f.Self), r.share(f.Total), f.Name))
	}
	table("rrl", []string{"Self", "Total", "Function"}, rows)
	rows = nil
	for _, l := range r.Lines {
		rows = append(rows, render.CellsTo(functionLink(l.Function), r.share(l.Value), r.amount(l.Value), l.Position, describe(l)))
	}
	table("rrll", []string{"Share", "Amount", "Line", "Function"}, rows)
	rows = nil
	for _, l := range r.Survivors {
		rows = append(rows, render.CellsTo(functionLink(l.Function), percent(l.Survived, r.Survived), r.amount(l.Survived), l.Position, describe(l)))
	}
	table("rrll", []string{"Share", "Survived", "Line", "Function"}, rows)
}

func describe(l recording.Line) string {
	if l.In == "" {
		return l.Function
	}
	return l.Function + ", in " + l.In
}

func functionLink(name string) render.Link { return render.ViewLink("profile", "function", name) }
