package corefile

import (
	"debug/elf"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core/internal/elfimage"
	"github.com/camlscope/camlscope/internal/machine"
)

// Encode returns the notes as the kernel writes them.
func (n Notes) Encode(arch machine.Arch) []byte {
	info := make([]byte, infoSize)
	le.PutUint32(info[infoPID:], uint32(n.PID))
	copy(info[infoName:infoArgs-1], n.Name)
	copy(info[infoArgs:infoSize-1], strings.Join(n.Args, " "))
	b := elfimage.AppendNote(nil, elfimage.Note{Name: "CORE", Kind: elf.NT_PRPSINFO, Desc: info})
	for _, t := range n.Threads {
		b = appendThread(b, t, arch)
	}
	b = elfimage.AppendNote(b, elfimage.Note{Name: "CORE", Kind: ntAuxv, Desc: n.Auxv})
	return elfimage.AppendNote(b, elfimage.Note{Name: "CORE", Kind: ntFile, Desc: fileNote(n.Files)})
}

func appendThread(b []byte, t machine.Thread, arch machine.Arch) []byte {
	state := machine.StateOf(t, arch)
	status := make([]byte, statusRegs+machine.GeneralSize(arch)+8)
	le.PutUint32(status[statusPID:], uint32(t.ID))
	copy(status[statusRegs:], state.General)
	if t.Signal != nil {
		le.PutUint32(status, uint32(t.Signal.Number))
		le.PutUint16(status[statusSignal:], uint16(t.Signal.Number))
	}
	b = elfimage.AppendNote(b, elfimage.Note{Name: "CORE", Kind: elf.NT_PRSTATUS, Desc: status})
	for _, n := range []elfimage.Note{
		{Name: "CORE", Kind: elf.NT_FPREGSET, Desc: state.Float},
		{Name: "LINUX", Kind: machine.NTARMTLS, Desc: state.TLS},
		{Name: "CORE", Kind: ntSiginfo, Desc: state.Siginfo},
	} {
		if n.Desc != nil {
			b = elfimage.AppendNote(b, n)
		}
	}
	return b
}

// fileNote is the inverse of parseFileNote.
func fileNote(mappings []machine.Mapping) []byte {
	files := slices.DeleteFunc(slices.Clone(mappings), func(m machine.Mapping) bool { return m.File == "" })
	b := le.AppendUint64(le.AppendUint64(nil, uint64(len(files))), machine.PageSize)
	for _, m := range files {
		b = le.AppendUint64(le.AppendUint64(le.AppendUint64(b, uint64(m.Start)), uint64(m.End)), m.Offset/machine.PageSize)
	}
	for _, m := range files {
		b = append(append(b, m.File...), 0)
	}
	return b
}
