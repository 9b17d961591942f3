package core

import (
	"bytes"
	"debug/elf"
	"strings"
)

// Note types that debug/elf lacks.
const (
	ntAuxv    elf.NType = 6
	ntXState  elf.NType = 0x202
	ntARMTLS  elf.NType = 0x401
	ntSiginfo elf.NType = 0x53494749
	ntFile    elf.NType = 0x46494c45
)

// Offsets in the kernel's elf_prstatus and elf_prpsinfo.
const (
	statusSignal = 12
	statusPID    = 32
	statusRegs   = 112

	infoPID  = 24
	infoName = 40
	infoArgs = 56
	infoSize = 136
)

// auxv is the auxiliary vector that the kernel gave the process.
type auxv []byte

const (
	atPhdr   = 3
	atEntry  = 9
	atExecFn = 31
	atVDSO   = 33
)

func (v auxv) get(key uint64) Addr {
	for ; len(v) >= 16; v = v[16:] {
		if le.Uint64(v) == key {
			return Addr(le.Uint64(v[8:]))
		}
	}
	return 0
}

// readNotes takes the threads and the process's identity from a core's notes,
// and returns its file mappings, without their permissions.
func (p *Process) readNotes(h *elfHeaders, data []byte) (files []Mapping) {
	for n := range h.notes(data) {
		if n.name != "CORE" && n.name != "LINUX" && n.name != "" {
			continue
		}
		switch {
		case n.kind == elf.NT_PRSTATUS && len(n.desc) >= statusRegs+p.arch.generalSize():
			p.threads = append(p.threads, parseStatus(n.desc, p.arch))
		case n.kind == elf.NT_PRPSINFO && len(n.desc) >= infoSize:
			p.pid = int(le.Uint32(n.desc[infoPID:]))
			p.args = strings.FieldsFunc(string(n.desc[infoArgs:infoSize]), func(r rune) bool { return r == ' ' || r == 0 })
		case n.kind == ntAuxv:
			p.auxv = n.desc
		case n.kind == ntFile:
			files = parseFileNote(n.desc)
		case len(p.threads) > 0:
			p.threads[len(p.threads)-1].state.add(n)
		}
	}
	for i := range p.threads {
		t := &p.threads[i]
		t.Regs = t.state.regs(p.arch)
		// The kernel marks every thread with the signal, and lists first the
		// one that took it. A debugger's own stop is no fatal signal.
		if i > 0 || t.Signal == nil || t.Signal.Number == sigSTOP {
			t.Signal = nil
		} else {
			t.Signal = newSignal(t.Signal.Number, t.state.siginfo)
		}
	}
	return files
}

func parseStatus(desc []byte, arch Arch) Thread {
	t := Thread{ID: int(le.Uint32(desc[statusPID:]))}
	t.state.general = desc[statusRegs:][:arch.generalSize()]
	if n := le.Uint16(desc[statusSignal:]); n != 0 {
		t.Signal = &Signal{Number: int(n)}
	}
	return t
}

// add records a note that follows the thread's NT_PRSTATUS.
func (s *threadState) add(n note) {
	switch n.kind {
	case elf.NT_FPREGSET:
		s.float = n.desc
	case ntXState:
		s.float = clip(n.desc, 0, fxsaveSize)
	case ntARMTLS:
		s.tls = n.desc
	case ntSiginfo:
		s.siginfo = n.desc
	}
}

// parseFileNote reads NT_FILE: a count, a page size, that many ranges, and
// that many paths.
func parseFileNote(desc []byte) []Mapping {
	const entrySize = 24
	count, unit := wordAt(desc, 0), wordAt(desc, 8)
	if len(desc) < 16 || count > uint64(len(desc)-16)/entrySize {
		return nil
	}
	var files []Mapping
	entries, paths := desc[16:], desc[16+count*entrySize:]
	for ; count > 0; count, entries = count-1, entries[entrySize:] {
		var path []byte
		path, paths, _ = bytes.Cut(paths, []byte{0})
		files = append(files, Mapping{
			Start:  Addr(wordAt(entries, 0)),
			End:    Addr(wordAt(entries, 8)),
			Offset: wordAt(entries, 16) * unit,
			File:   strings.TrimSuffix(string(path), deletedSuffix),
		})
	}
	return files
}

// deletedSuffix is what the kernel adds to the path of a file that is gone.
const deletedSuffix = " (deleted)"
