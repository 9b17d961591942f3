package core

import (
	"cmp"
	"errors"
	"os"

	"github.com/camlscope/camlscope/core/internal/corefile"
	"github.com/camlscope/camlscope/core/internal/elfimage"
	"github.com/camlscope/camlscope/core/internal/snapshot"
	"github.com/camlscope/camlscope/internal/machine"
)

func (p *Process) loadSnapshot(s *snapshot.Snapshot, f *os.File, loads []corefile.Segment, files []Mapping) error {
	if len(loads) > len(s.Mappings)+2*snapshot.MaxHoles {
		return snapshot.ErrDamaged
	}
	p.partial = append(p.partial, s.Partial...)
	for i, name := range s.Threads[:min(len(s.Threads), len(p.threads))] {
		p.threads[i].Name = name
	}
	p.files.carried = map[string][]byte{}
	for _, file := range s.Files {
		if data := s.Blob(file.Data); data != nil {
			p.files.carried[string(file.Path)] = data
		}
	}
	if err := p.snapshotMappings(s, files); err != nil {
		return err
	}
	if err := p.snapshotSystemState(s); err != nil {
		return err
	}
	p.snapshotModules(s)
	if p.exe == nil {
		return errors.New("the snapshot lacks its copy of the executable")
	}
	var regions []region
	for _, entry := range s.Mappings {
		m := p.partOf(entry)
		n := 0
		for n < len(loads) && loads[n].Start < m.End {
			n++
		}
		data, err := snapshot.Assemble(&p.arena, f, m.Start, min(entry.Present, m.Size()), loads[:n])
		if err != nil {
			return err
		}
		for _, s := range loads[:n] {
			p.untouched = append(p.untouched, machine.Extent{Start: s.Start + Addr(s.Dumped), End: s.End})
		}
		reason, original := cmp.Or(entry.Missing, "is not in the snapshot"), p.ModuleAt(m.Start).original(m)
		if uint64(len(data)) < entry.Present {
			reason, original = cutOff, nil
		}
		regions, loads = appendRegions(regions, m, reason, data, original), loads[n:]
	}
	p.setMemory(regions)
	p.readStartup()
	if vdso, ok := p.MappingAt(p.auxv.Get(corefile.AtVDSO)); ok {
		p.addVDSO(vdso)
	}
	return p.useExe()
}

func (p *Process) snapshotMappings(s *snapshot.Snapshot, files []Mapping) error {
	fileAt := map[Addr]Mapping{}
	for _, f := range files {
		fileAt[f.Start] = f
	}
	var end Addr
	for _, entry := range s.Mappings {
		m := fileAt[Addr(entry.Start)]
		m.Start, m.End, m.Perm = Addr(entry.Start), Addr(entry.Start+entry.Size), entry.Perm
		if m.Start < end || m.End <= m.Start {
			return snapshot.ErrDamaged
		}
		if entry.Continues && len(p.mappings) > 0 && m.Start == end {
			p.mappings[len(p.mappings)-1].End = m.End
		} else {
			p.mappings = append(p.mappings, m)
		}
		end = m.End
	}
	return nil
}

// partOf returns the part of a mapping that an entry stands for.
func (p *Process) partOf(entry snapshot.MappingEntry) Mapping {
	start := Addr(entry.Start)
	m, _ := p.MappingAt(start)
	m.Offset += uint64(start - m.Start)
	m.Start, m.End = start, start+Addr(entry.Size)
	return m
}

func (p *Process) snapshotSystemState(s *snapshot.Snapshot) error {
	descriptors := s.Descriptors
	p.system.descriptors = func() []Descriptor { return descriptors }
	p.system.clocks = s.Clocks
	if s.ResidentPages == nil {
		return nil
	}
	var all []Residency
	for _, e := range s.Mappings {
		if m, _ := p.MappingAt(Addr(e.Start)); m.Start == Addr(e.Start) {
			all = append(all, Residency{Mapping: m, Name: e.Name, Shared: e.Shared, Resident: e.Resident, Anonymous: e.Anonymous, Swapped: e.Swapped})
		}
	}
	pages, err := snapshot.DecodePages(s.ResidentPages)
	p.system.residency = func() ([]Residency, []machine.Extent) { return all, pages }
	return err
}

func (p *Process) snapshotModules(s *snapshot.Snapshot) {
	for i, entry := range s.Modules {
		first, _ := p.MappingAt(Addr(entry.Start))
		h, err := elfimage.ParseHeaders(s.Blob(entry.Image))
		if err != nil {
			continue
		}
		m := newModule(first.File, first.Start, h)
		m.image, m.whole, m.derived = s.Blob(entry.Image), entry.Whole, true
		m.debug = func() []byte { return s.Blob(entry.Debug) }
		p.modules = append(p.modules, m)
		if i == 0 {
			p.exe = m
		}
	}
}

// useExe prefers the executable that the user gave, which may have more
// debugging information than the snapshot's copy.
func (p *Process) useExe() error {
	if p.opts.Exe == "" {
		return nil
	}
	first, _ := p.MappingAt(p.exe.start)
	m, err := p.loadModule(first, true)
	if err == nil {
		p.exe, p.modules[0] = m, m
	}
	return err
}
