package command

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/decode/verify"
)

func verifyCommand() *Command {
	return &Command{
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
collector or in C code is let go and stopped again, up to 30 times.

The exit status is 3 if there are errors. Warnings do not change it.`,
		Examples: []string{"verify core", "verify 4242 --json"},
		Settles:  true,
		Flags: func(flags *pflag.FlagSet) Action {
			limit := countFlag(flags, "limit", 0, "show the first `N` findings; 0 means all")
			return func(ctx context.Context, s *Session, _ []string) (Report, error) {
				report, err := s.verify(ctx)
				if n := len(report.Findings); *limit > 0 && n > *limit {
					report.Findings = report.Findings[:*limit]
					s.notef("showing %d of %d findings; --limit 0 shows all", *limit, n)
				}
				return report, err
			}
		},
	}
}

// openSettled opens a target. It lets a live one run on and stops it again, a
// few times at most, until it is at a point where every check can be made.
func (s *Session) openSettled(ctx context.Context, target string) (*Session, error) {
	const attempts, pause = 30, 2 * time.Millisecond
	for n := 1; ; n++ {
		opened, err := s.open(ctx, target)
		if err != nil || !opened.proc.Live() || n == attempts {
			return opened, err
		}
		// The command reports a runtime that is missing.
		if runtime, _ := runtimeAs[interface{ Settled() bool }](opened, "verify"); runtime == nil || runtime.Settled() {
			return opened, nil
		}
		if err := opened.proc.Close(); err != nil {
			return nil, err
		}
		time.Sleep(pause)
	}
}

type verifier interface {
	Verify(context.Context) (verify.Report, error)
}

func (s *Session) verify(ctx context.Context) (verifyReport, error) {
	runtime, err := runtimeAs[verifier](s, "verify")
	if err != nil {
		return verifyReport{}, err
	}
	report, err := runtime.Verify(ctx)
	return verifyReport{report, report.Count(verify.Error), report.Count(verify.Warning)}, err
}

type verifyReport struct {
	verify.Report
	Errors   int `json:"errors"`
	Warnings int `json:"warnings"`
}

func (r verifyReport) ExitStatus() int {
	const foundErrors = 3
	if r.Errors > 0 {
		return foundErrors
	}
	return 0
}

func (r verifyReport) WriteText(p *Page) {
	for _, f := range r.Findings {
		writeFinding(p, f)
	}
	verdict := bold("No errors")
	if r.Errors > 0 {
		verdict = red(value.Plural(r.Errors, "error"))
	}
	p.Printf("%s", verdict)
	if r.Warnings > 0 {
		p.Printf(" and %s", yellow(value.Plural(r.Warnings, "warning")))
	}
	p.Printf(" in %s.\n", value.Plural(r.Blocks, "block"))
	for _, note := range r.Notes {
		p.Paragraph("", "Note: "+note+".")
	}
	for _, skipped := range r.Skipped {
		p.Paragraph("", "Not checked: "+skipped+".")
	}
}

func writeFinding(p *Page, f verify.Finding) {
	style := red
	if f.Severity == verify.Warning {
		style = yellow
	}
	p.Printf("%s at %s\n", style(fmt.Sprintf("%s: %s", f.Severity, f.Kind)), bold(cmp.Or(f.Path, f.Addr.String())))
	p.Paragraph("  ", sentence(f.Message))
	for _, evidence := range f.Evidence {
		p.Paragraph("  ", sentence(evidence))
	}
	if f.Count > 1 {
		others := strings.Trim(fmt.Sprint(f.Others[:min(len(f.Others), 3)]), "[]")
		p.Paragraph("  ", fmt.Sprintf("And %s more like it, such as at %s.", value.Count(f.Count-1), strings.ReplaceAll(others, " ", ", ")))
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
