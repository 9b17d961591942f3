package core

import (
	"debug/elf"
	"path/filepath"
	"slices"
	"strings"
)

func appendNote(b []byte, n note) []byte {
	pad := func(b []byte) []byte { return append(b, make([]byte, -len(b)&3)...) }
	b = le.AppendUint32(b, uint32(len(n.name)+1))
	b = le.AppendUint32(b, uint32(len(n.desc)))
	b = le.AppendUint32(b, uint32(n.kind))
	b = pad(append(append(b, n.name...), 0))
	return pad(append(b, n.desc...))
}

// kernelNotes returns the notes that the kernel would put in a core of p.
func (p *Process) kernelNotes() []byte {
	info := make([]byte, infoSize)
	le.PutUint32(info[infoPID:], uint32(p.pid))
	copy(info[infoName:infoArgs-1], filepath.Base(p.exe.Path))
	copy(info[infoArgs:infoSize-1], strings.Join(p.args, " "))
	b := appendNote(nil, note{"CORE", elf.NT_PRPSINFO, info})
	for _, t := range p.threads {
		b = appendThread(b, t, p.arch)
	}
	b = appendNote(b, note{"CORE", ntAuxv, p.auxv})
	return appendNote(b, note{"CORE", ntFile, fileNote(p.mappings)})
}

func appendThread(b []byte, t Thread, arch Arch) []byte {
	state := t.state
	if state.general == nil {
		state = stateOf(t, arch)
	}
	status := make([]byte, statusRegs+arch.generalSize()+8)
	le.PutUint32(status[statusPID:], uint32(t.ID))
	copy(status[statusRegs:], state.general)
	if t.Signal != nil {
		le.PutUint32(status, uint32(t.Signal.Number))
		le.PutUint16(status[statusSignal:], uint16(t.Signal.Number))
	}
	b = appendNote(b, note{"CORE", elf.NT_PRSTATUS, status})
	for _, n := range []note{{"CORE", elf.NT_FPREGSET, state.float}, {"LINUX", ntARMTLS, state.tls}, {"CORE", ntSiginfo, state.siginfo}} {
		if n.desc != nil {
			b = appendNote(b, n)
		}
	}
	return b
}

// stateOf is the inverse of threadState.regs, for a thread that a debugger lent.
func stateOf(t Thread, arch Arch) threadState {
	const floatSize = 32*16 + 16
	r := t.Regs
	s := threadState{general: make([]byte, arch.generalSize()), float: make([]byte, floatSize)}
	set := func(slot int, v uint64) { le.PutUint64(s.general[8*slot:], v) }
	if arch == ARM64 {
		r.GP[31] = uint64(r.SP)
		for i := range r.GP {
			set(i, r.GP[i])
			le.PutUint64(s.float[16*i:], r.FP[i])
		}
		set(arm64PCSlot, uint64(r.PC))
		s.tls = le.AppendUint64(nil, uint64(r.TLS))
	} else {
		r.GP[7], r.GP[16] = uint64(r.SP), uint64(r.PC)
		for i, slot := range amd64Slots {
			set(slot, r.GP[i])
		}
		for i, v := range r.FP[:16] {
			le.PutUint64(s.float[amd64XMMOffset+16*i:], v)
		}
		set(amd64TLSSlot, uint64(r.TLS))
		s.float = s.float[:fxsaveSize]
	}
	if t.Signal != nil && t.Signal.Fault {
		s.siginfo = make([]byte, siginfoSize)
		s.siginfo[0], s.siginfo[8] = byte(t.Signal.Number), 1
		le.PutUint64(s.siginfo[16:], uint64(t.Signal.Addr))
	}
	return s
}

// fileNote is the inverse of parseFileNote.
func fileNote(mappings []Mapping) []byte {
	files := slices.DeleteFunc(slices.Clone(mappings), func(m Mapping) bool { return m.File == "" })
	b := le.AppendUint64(le.AppendUint64(nil, uint64(len(files))), pageSize)
	for _, m := range files {
		b = le.AppendUint64(le.AppendUint64(le.AppendUint64(b, uint64(m.Start)), uint64(m.End)), m.Offset/pageSize)
	}
	for _, m := range files {
		b = append(append(b, m.File...), 0)
	}
	return b
}
