// Package crash holds the commands that find what corrupted the heap.
package crash

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/decode/verify"
)

// Verify is the verify command.
var Verify = &cli.Command{
	Name:    "verify",
	Args:    "TARGET",
	Summary: "Check the heap for damage done by C code",
	Help: `Check every block and root for dangling pointers, missing write barriers,
overruns, bad C roots and values that contradict their types. Each finding says
where it is, the likely mistake and its fix. Findings of one cause are grouped,
and the likeliest cause comes first.

It works before the crash as well as after. What a healthy program could also
show at that instant, such as a half-built block, is not reported, and the
checks that this rules out are listed. A live process that is stopped in the
collector or in C code is let go and stopped again.

The exit status is 3 if there are errors. Warnings do not change it.`,
	Examples: []string{"verify core", "verify 4242 --json"},
	Needs:    cli.SettledHeap,
	Flags: func(flags *pflag.FlagSet) cli.Action {
		limit := cli.CountFlag(flags, "limit", 0, "show the first `N` findings; 0 means all")
		return func(ctx context.Context, s *cli.Session, _ []string) (render.Report, error) {
			report, err := check(ctx, s)
			report.Findings = cli.Limited(s, report.Findings, *limit, "findings")
			return report, err
		}
	},
}

func check(ctx context.Context, s *cli.Session) (verifyReport, error) {
	runtime, err := cli.As[lang.Verifier](s, "verify")
	if err != nil {
		return verifyReport{}, err
	}
	report, err := runtime.Verify(ctx)
	return verifyReport{report, report.Count(verify.Error), report.Count(verify.Warning)}, err
}

// foundErrors is the exit status of a check that has found a fault.
const foundErrors = 3

type verifyReport struct {
	verify.Report
	Errors   int `json:"errors"`
	Warnings int `json:"warnings"`
}

func (r verifyReport) ExitStatus() int {
	if r.Errors > 0 {
		return foundErrors
	}
	return 0
}

func (r verifyReport) WriteText(p *render.Page) {
	for _, f := range r.Findings {
		writeFinding(p, f)
	}
	verdict := render.Bold("No errors")
	if r.Errors > 0 {
		verdict = render.Red(value.Plural(r.Errors, "error"))
	}
	p.Printf("%s", verdict)
	if r.Warnings > 0 {
		p.Printf(" and %s", render.Yellow(value.Plural(r.Warnings, "warning")))
	}
	p.Printf(" in %s.\n", value.Plural(r.Blocks, "block"))
	for _, note := range r.Notes {
		p.Paragraph("", "Note: "+note+".")
	}
	for _, skipped := range r.Skipped {
		p.Paragraph("", "Not checked: "+skipped+".")
	}
}

func writeFinding(p *render.Page, f verify.Finding) {
	style := render.Red
	if f.Severity == verify.Warning {
		style = render.Yellow
	}
	p.Printf("%s at %s\n", style(fmt.Sprintf("%s: %s", f.Severity, f.Kind)), render.Bold(cmp.Or(f.Path, f.Addr.String())).To(render.BlockLink(f.Path, f.Addr)))
	// A capital would change a name, but not a description such as "the C variable x".
	if f.Path != "" && strings.HasPrefix(f.Message, f.Path) && !strings.HasPrefix(f.Path, "the ") {
		p.Paragraph("  ", f.Message+".")
	} else {
		p.Paragraph("  ", sentence(f.Message))
	}
	for _, evidence := range f.Evidence {
		p.Paragraph("  ", sentence(evidence))
	}
	if f.Count > 1 {
		named := cli.FirstOf(f.Others, 3)
		p.Paragraph("  ", fmt.Sprintf("And %s more like it, such as at %s.", value.Count(f.Count-1), render.Join(named, ", ")))
		p.Aside("More of them", f.Others[len(named):])
	}
	if f.Cause != "" {
		p.Paragraph("  ", "Likely cause: "+f.Cause)
	}
	if f.Fix != "" {
		p.Paragraph("  ", "Fix: "+f.Fix)
	}
	p.Printf("\n")
}

// sentence gives a clause, which starts with a word of ours, a capital and a stop.
func sentence(clause string) string {
	if clause != "" && 'a' <= clause[0] && clause[0] <= 'z' {
		clause = strings.ToUpper(clause[:1]) + clause[1:]
	}
	return strings.TrimSuffix(clause, ".") + "."
}
