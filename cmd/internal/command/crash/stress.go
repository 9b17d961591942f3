package crash

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/stubs"
)

// stressFlags are --stress, and the flags that mean nothing without it.
type stressFlags struct {
	flags   *pflag.FlagSet
	on      bool
	calls   *int
	options stubs.Options
}

func declareStress(flags *pflag.FlagSet) *stressFlags {
	f := &stressFlags{flags: flags}
	flags.BoolVar(&f.on, "stress", false, "check the program's C stubs as they run")
	flags.StringSliceVar(&f.options.Only, "stub", nil, "check only the stubs or modules that match `PATTERN`; repeatable")
	flags.StringSliceVar(&f.options.Skip, "skip", nil, "leave out the stubs or modules that match `PATTERN`; repeatable")
	flags.BoolVar(&f.options.KeepGoing, "keep-going", false, "let the program run on after a finding")
	f.calls = cli.CountFlag(flags, "calls", stubs.DefaultCalls, "check the first `N` calls of each stub, besides those that take a new path")
	return f
}

// validate refuses flags that cannot work, before the program starts.
func (f *stressFlags) validate() error {
	for _, name := range []string{"stub", "skip", "keep-going", "calls"} {
		if !f.on && f.flags.Changed(name) {
			return cli.Usagef("--%s needs --stress", name)
		}
	}
	for _, pattern := range slices.Concat(f.options.Only, f.options.Skip) {
		if _, err := path.Match(pattern, ""); err != nil {
			return cli.Usagef("%q is not a pattern: write a name, with * for any part of it", pattern)
		}
	}
	f.options.Calls = *f.calls
	switch {
	case f.options.Calls == 0:
		return cli.Usagef("--calls must be at least 1")
	case f.on && machine.HostArch() != core.AMD64:
		return errors.New("--stress works only on amd64; without it, run still diagnoses a crash")
	}
	return nil
}

// A stressReport is the result of run --stress.
type stressReport struct {
	// Status is the program's own exit status. It is absent if a finding ended the program.
	Status *int `json:"status,omitempty"`
	stubs.Report
	File string `json:"snapshot,omitempty"`
	// Crash describes the first process that died of a signal.
	Crash *runReport `json:"crash,omitempty"`
}

func (r stressReport) ExitStatus() int {
	if len(r.Findings) > 0 || r.Status == nil {
		return foundErrors
	}
	return *r.Status
}

func (r stressReport) WriteText(p *render.Page) {
	if r.Crash != nil {
		r.Crash.WriteText(p)
		p.Printf("\n")
	}
	for _, f := range r.Findings {
		f.Evidence = append(slices.Clone(f.Evidence), r.callers(f)...)
		writeFinding(p, f.Finding)
	}
	r.writeCoverage(p)
	verdict := render.Bold("No faults")
	if len(r.Findings) > 0 {
		verdict = render.Red(value.Plural(len(r.Findings), "fault"))
	}
	ran := len(slices.DeleteFunc(slices.Clone(r.Stubs), func(s stubs.Stub) bool { return !s.Ran }))
	p.Printf("%s in the %s that ran, of %s.\n", verdict, value.Plural(ran, "stub"), value.Count(len(r.Stubs)))
	if r.Status == nil {
		p.Printf("The program was stopped at the first; --keep-going looks for more.\n")
	}
	for _, skipped := range r.Skipped {
		p.Paragraph("", "Not checked: "+skipped+".")
	}
	writeSnapshot(p, r.File)
}

// callers says how the faulty code was reached.
func (r stressReport) callers(f stubs.Finding) (sentences []string) {
	if f.Caller != nil {
		sentences = append(sentences, fmt.Sprintf("the stub %s was called from %s", cmp.Or(f.Stub, f.Function), framePosition(*f.Caller)))
	}
	if len(r.Programs) > 1 {
		sentences = append(sentences, "the program is "+f.Executable)
	}
	return sentences
}

func framePosition(f stack.Frame) string {
	if f.Line == 0 {
		return f.Function
	}
	return fmt.Sprintf("%s (%s:%d)", f.Function, path.Base(f.File), f.Line)
}

// writeCoverage names the project's own stubs, and counts those of installed libraries.
func (r stressReport) writeCoverage(p *render.Page) {
	var ran, never, modules []string
	total, used := map[string]int{}, map[string]int{}
	for _, s := range r.Stubs {
		switch {
		case s.Installed:
			if total[s.Module] == 0 {
				modules = append(modules, s.Module)
			}
			total[s.Module]++
			if s.Ran {
				used[s.Module]++
			}
		case s.Ran:
			ran = append(ran, s.Name)
		default:
			never = append(never, s.Name)
		}
	}
	for i, module := range modules {
		modules[i] = fmt.Sprintf("%s %d of %d", module, used[module], total[module])
	}
	writeList(p, "Ran", ran)
	writeList(p, "Never ran", never)
	writeList(p, "Ran in installed libraries", modules)
}

func writeList(p *render.Page, heading string, names []string) {
	const most = 60
	if len(names) > most {
		names = append(names[:most:most], fmt.Sprintf("and %d more, which --json lists", len(names)-most))
	}
	if len(names) > 0 {
		p.Paragraph("", heading+": "+strings.Join(names, ", ")+".")
	}
}
