// Package info describes a target at a glance: what ran, how it stopped and
// where its memory went. It knows no language; each runtime adds its part.
package info

import "github.com/camlscope/camlscope/core"

// A Report is the first thing to know about a target.
type Report struct {
	Runtime string `json:"runtime"` // such as "ocaml"
	Version string `json:"version"`
	Backend string `json:"backend"` // "native" or "bytecode"

	Executable string   `json:"executable"`
	Args       []string `json:"args"`
	Arch       string   `json:"arch"`
	PID        int      `json:"pid"`
	Live       bool     `json:"live"`

	// Signal is the fatal signal, or "". SignalThread took it, and FaultAddr is
	// set if an instruction raised it.
	Signal       string     `json:"signal"`
	SignalThread int        `json:"signal_thread,omitempty"`
	FaultAddr    *core.Addr `json:"fault_addr,omitempty"`

	Threads int `json:"threads"` // of the operating system
	Domains int `json:"domains,omitempty"`

	Facts  []Fact `json:"facts,omitempty"`
	Memory []Part `json:"memory,omitempty"`
	// Resident is zero if the target does not record it.
	Resident int64 `json:"resident_bytes,omitempty"`

	// Notes say what is missing from this report.
	Notes []string `json:"notes,omitempty"`
}

// A Fact is a line that only one runtime has to say.
type Fact struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// A Part is one use of the process's memory. Parts do not overlap.
type Part struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

// New describes p, given the parts of its memory that the runtime accounts
// for. The rest of its own memory becomes one more part.
func New(p *core.Process, parts []Part) Report {
	r := Report{
		Executable: p.Executable().Path,
		Args:       p.Args(),
		Arch:       p.Arch().String(),
		PID:        p.PID(),
		Live:       p.Live(),
		Threads:    len(p.Threads()),
	}
	for _, t := range p.Threads() {
		if t.Signal != nil {
			r.Signal, r.SignalThread = t.Signal.Name, t.ID
			if t.Signal.Fault {
				r.FaultAddr = new(t.Signal.Addr)
			}
			break
		}
	}
	residency, _ := p.Residency()
	for _, m := range residency {
		r.Resident += int64(m.Resident)
	}
	if len(parts) > 0 {
		r.Memory = append(r.Memory, parts...)
		r.Memory = append(r.Memory, Part{"the rest: C heap, stacks, buffers", rest(p, parts)})
	}
	return r
}

// rest counts what is resident or in swap. A core does not say that, so for one it counts what is mapped.
func rest(p *core.Process, parts []Part) int64 {
	var bytes int64
	residency, recorded := p.Residency()
	for _, m := range residency {
		bytes += int64(m.Anonymous + m.Swapped)
	}
	for _, m := range p.Mappings() {
		if !recorded && m.Perm&core.Write != 0 {
			bytes += int64(m.Size())
		}
	}
	for _, part := range parts {
		bytes -= part.Bytes
	}
	return max(bytes, 0)
}
