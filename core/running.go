package core

import (
	"github.com/camlscope/camlscope/internal/machine"
)

// A Viewer supplies memory that changes between reads.
type Viewer interface {
	// View returns some memory that covers the n bytes at a, and where it starts.
	View(a Addr, n int) (start Addr, data []byte, err error)
}

// ReadThrough makes a borrowed process usable while it runs. Its code still
// comes from its files. Every other read goes to v and is not kept, even a read
// outside [Process.Mappings], since the process may have mapped more by now.
func (p *Process) ReadThrough(v Viewer) {
	const userSpaceEnd = 1 << 56
	var regions []region
	at := Addr(machine.PageSize)
	fill := func(end Addr) {
		if at < end {
			regions = append(regions, region{start: at, end: end, lazy: viewerMemory{v}})
		}
	}
	for _, m := range p.mappings {
		code := p.ModuleAt(m.Start).original(m)
		if m.Perm&Exec == 0 || m.Perm&Write != 0 || code == nil {
			continue
		}
		fill(m.Start)
		regions = appendRegions(regions, m, pastFile, code)
		at = m.End
	}
	fill(userSpaceEnd)
	p.setMemory(regions)
}

type viewerMemory struct{ Viewer }

func (v viewerMemory) view(a Addr, n int) (Addr, []byte, error) { return v.View(a, n) }
