package debugger

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/go-delve/delve/service/api"
	"github.com/go-delve/delve/service/rpc2"

	"github.com/camlscope/camlscope/core"
)

// onThisMachine reports whether a dialled server's process can be read
// directly, which is a few hundred times faster: the process here with its id
// has the same bytes on its stack.
func (d *Debugger) onThisMachine() bool {
	state, err := d.RPCClient.GetState()
	if err != nil {
		return false
	}
	regs, err := d.registers(state.CurrentThread.ID)
	if err != nil {
		return false
	}
	theirs, _, err := d.ExamineMemory(uint64(regs.SP), 64)
	if err != nil {
		return false
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", state.Pid))
	if err != nil {
		return false
	}
	defer memory.Close()
	ours := make([]byte, len(theirs))
	_, err = memory.ReadAt(ours, int64(regs.SP))
	return err == nil && bytes.Equal(ours, theirs)
}

// serverMemory reads the target through the server.
type serverMemory struct{ client *rpc2.RPCClient }

func (m serverMemory) ReadAt(b []byte, addr int64) (n int, err error) {
	for n < len(b) {
		data, _, err := m.client.ExamineMemory(uint64(addr)+uint64(n), min(len(b)-n, rpc2.ExamineMemoryLengthLimit))
		if err != nil {
			return n, err
		}
		if len(data) == 0 {
			return n, errors.New("the server sent no memory")
		}
		n += copy(b[n:], data)
	}
	return n, nil
}

// describeRemote fills in what a process has to be told when it cannot look in /proc.
func (d *Debugger) describeRemote(b *core.Borrowed) error {
	b.Memory = serverMemory{d.RPCClient}
	if d.stop != nil {
		b.Arch, b.ExeBias = d.stop.Process.Arch(), d.stop.Process.Executable().Bias
		return nil
	}
	if d.config.Options.Exe == "" {
		return errors.New("this server's target is a core, or is on another machine; give a copy of its executable with --exe")
	}
	exe, err := elf.Open(d.config.Options.Exe)
	if err != nil {
		return err
	}
	defer exe.Close()
	b.Arch = core.AMD64
	if exe.Machine == elf.EM_AARCH64 {
		b.Arch = core.ARM64
	}
	if exe.Type == elf.ET_DYN {
		b.ExeBias, err = d.remoteBias(exe, b.Threads)
	}
	return err
}

// remoteBias finds where a position-independent executable was loaded. The
// server knows only with DWARF, but the kernel left the entry point on the first stack.
func (d *Debugger) remoteBias(exe *elf.File, threads []core.Thread) (core.Addr, error) {
	symbols, _ := exe.Symbols() // there are none in a stripped one
	if locs, _, err := d.RPCClient.FindLocation(api.EvalScope{GoroutineID: -1}, "caml_start_program", false, nil); err == nil && len(locs) > 0 && locs[0].Function != nil {
		for _, s := range symbols {
			if s.Name == "caml_start_program" {
				return core.Addr(locs[0].Function.Value - s.Value), nil
			}
		}
	}
	for _, t := range threads {
		if entry, ok := d.entryOnStack(t.Regs.SP, exe.Entry); ok {
			return core.Addr(entry - exe.Entry), nil
		}
	}
	return 0, errors.New("cannot tell where the server loaded this executable; run camlscope dlv on the server's machine")
}

// entryOnStack searches upwards from sp for the AT_ENTRY pair of the auxiliary vector.
func (d *Debugger) entryOnStack(sp core.Addr, linked uint64) (uint64, bool) {
	const atEntry, page, most = 9, 4096, 8 << 20
	var previous uint64
	for at := uint64(sp) &^ (page - 1); at < uint64(sp)+most; at += page {
		data, _, err := d.ExamineMemory(at, page)
		if err != nil {
			break
		}
		for ; len(data) >= 8; data = data[8:] {
			word := binary.LittleEndian.Uint64(data)
			if previous == atEntry && word > linked && (word-linked)%page == 0 {
				return word, true
			}
			previous = word
		}
	}
	return 0, false
}
