package core

import (
	"cmp"
	"errors"
	"os"

	"github.com/camlscope/camlscope/core/internal/corefile"
	"github.com/camlscope/camlscope/core/internal/elfimage"
	"github.com/camlscope/camlscope/core/internal/machine"
	"github.com/camlscope/camlscope/core/internal/snapshot"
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
	p.snapshotModules(s)
	if p.exe == nil {
		return errors.New("the snapshot lacks its copy of the executable")
	}
	var regions []region
	for i, m := range p.mappings {
		n := 0
		for n < len(loads) && loads[n].Start < m.End {
			n++
		}
		data, err := snapshot.Assemble(&p.arena, f, m.Start, min(s.Mappings[i].Present, m.Size()), loads[:n])
		if err != nil {
			return err
		}
		for _, s := range loads[:n] {
			p.untouched = append(p.untouched, machine.Extent{Start: s.Start + Addr(s.Dumped), End: s.End})
		}
		reason, original := cmp.Or(s.Mappings[i].Missing, "is not in the snapshot"), p.ModuleAt(m.Start).original(m)
		if uint64(len(data)) < s.Mappings[i].Present {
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
		p.mappings, end = append(p.mappings, m), m.End
	}
	return nil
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
		if p.modules = append(p.modules, m); i == 0 {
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
