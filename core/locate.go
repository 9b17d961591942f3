package core

import (
	"errors"
	"slices"
)

func (p *Process) findModules() error {
	entry, _ := p.MappingAt(p.auxv.get(atEntry))
	for _, m := range p.mappings {
		var image []byte
		var err error
		switch {
		case m.Start == p.auxv.get(atVDSO):
			m.File = "[vdso]"
			image, err = p.Bytes(m.Start, int(m.Size()))
		case m.File == "" || m.Offset != 0 || p.ModuleAt(m.Start) != nil:
			continue
		case m.File == entry.File && p.opts.Exe != "":
			image, err = p.arena.mapPath(p.opts.Exe)
		default:
			image, err = p.files.read(m.File)
		}
		h, herr := parseHeaders(image)
		if err != nil || herr != nil {
			continue
		}
		mod := newModule(m.File, m.Start, h)
		mod.image = image
		if m.File == entry.File {
			p.exe, p.modules = mod, slices.Insert(p.modules, 0, mod)
		} else {
			p.modules = append(p.modules, mod)
		}
	}
	if p.exe == nil {
		return errors.New("cannot find the executable; name it with --exe")
	}
	return nil
}
