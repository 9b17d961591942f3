package tracer

import (
	"encoding/binary"

	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/procfs"
)

// A line is a piece of memory that is read whole and kept while its thread is
// stopped, since a system call costs far more than the bytes that it copies.
type line [lineSize]byte

const lineSize = 512

// line returns the line that holds a, or nil if it cannot be read.
func (t *Thread) line(a machine.Addr) *line {
	start := a &^ (lineSize - 1)
	l, known := t.lines[start]
	if !known {
		l = new(line)
		if !t.readNow(start, l[:]) {
			l = nil
		}
		if t.lines == nil {
			t.lines = map[machine.Addr]*line{}
		}
		t.lines[start] = l
	}
	return l
}

func (t *Thread) readNow(a machine.Addr, data []byte) bool {
	_, err := procfs.Memory(t.ID).ReadAt(data, int64(a))
	return err == nil
}

// Read fills data from the address a, and reports whether it could. It may miss
// what other threads have written since t stopped.
func (t *Thread) Read(a machine.Addr, data []byte) bool {
	offset := int(a % lineSize)
	if offset+len(data) > lineSize {
		return t.readNow(a, data)
	}
	l := t.line(a)
	if l != nil {
		copy(data, l[offset:])
	}
	return l != nil
}

// Word returns the word at a, or 0 if it cannot be read.
func (t *Thread) Word(a machine.Addr) machine.Addr {
	var word [8]byte
	if !t.Read(a, word[:]) {
		return 0
	}
	return machine.Addr(binary.LittleEndian.Uint64(word[:]))
}

// Code returns up to n bytes at a, as they are without breakpoints.
func (t *Thread) Code(a machine.Addr, n int) []byte {
	code := make([]byte, n)
	if !t.Read(a, code) {
		n, _ = procfs.Memory(t.ID).ReadAt(code, int64(a))
	}
	for i, b := range code[:n] {
		if b != int3 {
			continue
		}
		if known, ok := t.space.breakpoints[a+machine.Addr(i)]; ok {
			code[i] = known.original
		}
	}
	return code[:n]
}

// emulatedMemory is memory as an emulated instruction sees it.
type emulatedMemory struct {
	t  *Thread
	sp machine.Addr
}

// Read uses kept lines only for the top of the stack. The rest may be shared,
// and the program relies on seeing stores to that in order.
func (m emulatedMemory) Read(a machine.Addr, data []byte) bool {
	const below, above = 128, 512
	if a+below-m.sp < below+above {
		return m.t.Read(a, data)
	}
	return m.t.readNow(a, data)
}

func (m emulatedMemory) Write(a machine.Addr, data []byte) bool {
	// A store that spans two lines could fail half way.
	offset := int(a % lineSize)
	if offset+len(data) > lineSize || !m.t.write(a, data) {
		return false
	}
	if l := m.t.lines[a&^(lineSize-1)]; l != nil {
		copy(l[offset:], data)
	}
	return true
}
