package corefile

import (
	"bytes"
	"debug/elf"
	"strings"

	"github.com/camlscope/camlscope/core/internal/elfimage"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/raw"
)

// Note types that debug/elf lacks.
const (
	ntAuxv    elf.NType = 6
	ntXState  elf.NType = 0x202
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

// Auxv is the auxiliary vector that the kernel gave the process.
type Auxv []byte

// Keys of the auxiliary vector.
const (
	AtPhdr   = 3
	AtEntry  = 9
	AtExecFn = 31
	AtVDSO   = 33
)

// Get returns the value of a key, or zero.
func (v Auxv) Get(key uint64) machine.Addr {
	for ; len(v) >= 16; v = v[16:] {
		if le.Uint64(v) == key {
			return machine.Addr(le.Uint64(v[8:]))
		}
	}
	return 0
}

// Notes are what a core says of its process, besides memory.
type Notes struct {
	PID int
	// Name is the executable's, without its folder.
	Name string
	// Args is the start of the command line.
	Args    []string
	Auxv    Auxv
	Threads []machine.Thread
	// Files are the file mappings. A core does not record their permissions.
	Files []machine.Mapping
}

// ReadNotes reads the kernel's notes in a core.
func ReadNotes(h *elfimage.Headers, data []byte) Notes {
	var notes Notes
	var statuses [][]byte
	var states []machine.ThreadState
	size := machine.GeneralSize(h.Arch)
	for n := range h.Notes(data) {
		if n.Name != "CORE" && n.Name != "LINUX" && n.Name != "" {
			continue
		}
		switch {
		case n.Kind == elf.NT_PRSTATUS && len(n.Desc) >= statusRegs+size:
			statuses = append(statuses, n.Desc)
			states = append(states, machine.ThreadState{General: n.Desc[statusRegs:][:size]})
		case n.Kind == elf.NT_PRPSINFO && len(n.Desc) >= infoSize:
			notes.PID = int(le.Uint32(n.Desc[infoPID:]))
			notes.Args = strings.FieldsFunc(string(n.Desc[infoArgs:infoSize]), func(r rune) bool { return r == ' ' || r == 0 })
		case n.Kind == ntAuxv:
			notes.Auxv = n.Desc
		case n.Kind == ntFile:
			notes.Files = parseFileNote(n.Desc)
		case len(states) > 0:
			addNote(&states[len(states)-1], n)
		}
	}
	for i, status := range statuses {
		// The kernel marks every thread with the signal, and lists first the
		// one that took it. A debugger's own stop is no fatal signal.
		signal := int(le.Uint16(status[statusSignal:]))
		if i > 0 || signal == machine.SigSTOP {
			signal = 0
		}
		notes.Threads = append(notes.Threads, machine.NewThread(int(le.Uint32(status[statusPID:])), h.Arch, states[i], signal))
	}
	return notes
}

// addNote records a note that follows the thread's NT_PRSTATUS.
func addNote(s *machine.ThreadState, n elfimage.Note) {
	switch n.Kind {
	case elf.NT_FPREGSET:
		s.Float = n.Desc
	case ntXState:
		s.Float = raw.Clip(n.Desc, 0, machine.FxsaveSize)
	case machine.NTARMTLS:
		s.TLS = n.Desc
	case ntSiginfo:
		s.Siginfo = n.Desc
	}
}

// parseFileNote reads NT_FILE: a count, a page size, that many ranges, and
// that many paths.
func parseFileNote(desc []byte) []machine.Mapping {
	const entrySize = 24
	count, unit := raw.WordAt(desc, 0), raw.WordAt(desc, 8)
	if len(desc) < 16 || count > uint64(len(desc)-16)/entrySize {
		return nil
	}
	var files []machine.Mapping
	entries, paths := desc[16:], desc[16+count*entrySize:]
	for ; count > 0; count, entries = count-1, entries[entrySize:] {
		var path []byte
		path, paths, _ = bytes.Cut(paths, []byte{0})
		files = append(files, machine.Mapping{
			Start:  machine.Addr(raw.WordAt(entries, 0)),
			End:    machine.Addr(raw.WordAt(entries, 8)),
			Offset: raw.WordAt(entries, 16) * unit,
			File:   strings.TrimSuffix(string(path), machine.DeletedSuffix),
		})
	}
	return files
}
