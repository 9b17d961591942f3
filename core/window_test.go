package core

import (
	"bytes"
	"io"
	"sync/atomic"
	"testing"
)

// overtaken is a process that is copied, and runs on, in the middle of a read.
type overtaken struct {
	io.ReaderAt
	release func()
}

func (o overtaken) ReadAt(b []byte, off int64) (int, error) {
	o.release()
	return o.ReaderAt.ReadAt(b, off)
}

func TestReadThatReleaseOvertakesSeesTheWholeCopy(t *testing.T) {
	m := Mapping{Start: 0, End: localWindow}
	stopped, later := bytes.Repeat([]byte{1}, localWindow), bytes.Repeat([]byte{2}, localWindow)
	var p Process
	var copied atomic.Pointer[memory]
	from := overtaken{bytes.NewReader(later), func() {
		p.setMemory([]region{{start: m.Start, end: m.End, data: stopped}})
		copied.Store(p.memory.Load())
	}}
	p.setMemory([]region{lazyRegion(m, &windowCache{from: from, window: localWindow, copied: &copied})})
	if start, data, err := p.Span(64); err != nil || start != 0 || !bytes.Equal(data, stopped) {
		t.Errorf("got %d bytes at %v, starting with %v, and %v", len(data), start, data[:min(len(data), 8)], err)
	}
}
