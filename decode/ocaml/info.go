package ocaml

import (
	"cmp"
	"fmt"

	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// Info describes the target: its release, how it stopped, what its collector
// was doing and how its memory divides. What cannot be read becomes a note.
func (t *Target) Info() info.Report {
	usage, err := t.rt.Usage()
	var parts []info.Part
	if err == nil {
		parts = []info.Part{
			{Name: "major heap, blocks", Bytes: usage.MajorUsed},
			{Name: "major heap, free", Bytes: usage.MajorFree},
			{Name: "minor heap", Bytes: usage.Minor},
			{Name: "static data", Bytes: usage.Static},
		}
	}
	report := info.New(t.proc, parts)
	report.Runtime, report.Version, report.Backend = "ocaml", t.rt.Version(), "native"
	if t.rt.Bytecode() {
		report.Backend = "bytecode"
		if file := t.rt.BytecodeFile(); file != "" && file != report.Executable {
			report.Facts = append(report.Facts, info.Fact{Name: "bytecode", Text: file})
		}
	}
	if err != nil {
		report.Notes = append(report.Notes, err.Error())
		return report
	}
	domains, _ := t.rt.Domains() // which Usage has read
	report.Domains = len(domains)
	if units, err := t.rt.Units(); err != nil {
		report.Notes = append(report.Notes, err.Error())
	} else {
		report.Facts = append(report.Facts, info.Fact{Name: "units", Text: describeUnits(units)})
	}
	report.Facts = append(report.Facts, info.Fact{Name: "collector", Text: t.describeCollector(usage)})
	return report
}

func describeUnits(units []code.Unit) string {
	plugins, running := 0, ""
	for _, u := range units {
		if u.Plugin != nil {
			plugins++
		}
		if !u.Initialised {
			running = cmp.Or(running, u.Name)
		}
	}
	text := fmt.Sprint(len(units))
	if plugins > 0 {
		text += fmt.Sprintf(" (%d from plugins)", plugins)
	}
	if running != "" {
		text += "; running the top level of " + repr.UnitName(running)
	}
	return text
}

func (t *Target) describeCollector(u gcheap.Usage) string {
	text := fmt.Sprintf("%d minor and %d major collections done; phase: %s",
		u.MinorCollections, u.MajorCollections, cmp.Or(t.rt.Phase(), "unknown"))
	if c := t.rt.Collecting(); c != threads.NoCollection {
		text += "; stopped inside " + c.String()
	}
	return text
}
