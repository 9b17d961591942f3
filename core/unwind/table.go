package unwind

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/camlscope/camlscope/core"
)

var errNoEntry = errors.New("no call-frame information covers it")

// A table is the .eh_frame section of one module.
type table struct {
	frames, header         []byte
	framesAddr, headerAddr core.Addr
	index                  []indexEntry // built only if header has no search table
}

func newTable(m *core.Module) *table {
	t := &table{}
	t.frames, t.framesAddr, _ = m.Section(".eh_frame")
	t.header, t.headerAddr, _ = m.Section(".eh_frame_hdr")
	return t
}

type indexEntry struct {
	start  core.Addr
	offset uint64
}

// A cie (common information entry) holds what many functions share.
type cie struct {
	codeAlign uint64
	dataAlign int64
	ra        uint64 // the column of the return address
	encoding  byte   // of addresses
	augmented bool
	program   cursor
}

// An fde (frame description entry) describes the code in [start, end).
type fde struct {
	cie
	start, end core.Addr
	program    cursor
}

func (t *table) rowAt(pc core.Addr) (*row, error) {
	if len(t.frames) == 0 {
		return nil, errors.New("the file is missing or has no .eh_frame")
	}
	n, entry := t.entries()
	after := sort.Search(n, func(i int) bool { return entry(i).start > pc })
	if after == 0 {
		return nil, errNoEntry
	}
	f, err := t.fde(entry(after - 1).offset)
	if err != nil {
		return nil, err
	}
	if pc < f.start || pc >= f.end {
		return nil, errNoEntry
	}
	return f.rowAt(pc)
}

// entries gives access to the entries in address order. Linkers leave such a
// list in .eh_frame_hdr, except in some static executables.
func (t *table) entries() (n int, entry func(int) indexEntry) {
	c := cursor{data: t.header, addr: t.headerAddr}
	version, framesEnc, countEnc, listEnc := c.byte(), c.byte(), c.byte(), c.byte()
	c.number(framesEnc)
	count := c.number(countEnc)
	if c.err != nil || version != 1 || listEnc != baseHeader|formatInt32 || count > uint64(len(c.data)/8) {
		if t.index == nil {
			t.index = t.scan()
		}
		return len(t.index), func(i int) indexEntry { return t.index[i] }
	}
	addr := func(at int) core.Addr {
		return t.headerAddr.Add(int64(int32(binary.LittleEndian.Uint32(c.data[at:]))))
	}
	return int(count), func(i int) indexEntry {
		return indexEntry{addr(8 * i), uint64(addr(8*i+4) - t.framesAddr)}
	}
}

func (t *table) scan() []indexEntry {
	index := []indexEntry{}
	for offset := uint64(0); ; {
		c := t.record(offset)
		if len(c.data) == 0 {
			break
		}
		if f, err := t.fde(offset); err == nil {
			index = append(index, indexEntry{f.start, offset})
		}
		offset = uint64(c.addr-t.framesAddr) + uint64(len(c.data))
	}
	slices.SortFunc(index, func(a, b indexEntry) int { return cmp.Compare(a.start, b.start) })
	return index
}

// record returns the body of the entry at offset.
func (t *table) record(offset uint64) cursor {
	c := cursor{data: t.frames, addr: t.framesAddr}
	c.take(offset)
	length := c.uint(4)
	if length == 0xffffffff {
		length = c.uint(8)
	}
	return c.take(length)
}

func (t *table) fde(offset uint64) (fde, error) {
	c := t.record(offset)
	here := uint64(c.addr - t.framesAddr)
	back := c.uint(4)
	if back == 0 {
		return fde{}, cmp.Or(c.err, errNoEntry)
	}
	common, err := parseCIE(t.record(here - back))
	if err != nil {
		return fde{}, err
	}
	f := fde{cie: common, start: c.pointer(common.encoding)}
	f.end = f.start + core.Addr(c.number(common.encoding))
	if common.augmented {
		c.block()
	}
	f.program = c
	return f, c.err
}

func parseCIE(c cursor) (cie, error) {
	id, version := c.uint(4), c.byte()
	augmentation, _, _ := bytes.Cut(c.data, []byte{0})
	c.take(uint64(len(augmentation)) + 1)
	if c.err == nil && (id != 0 || version != 1 && version != 3) {
		return cie{}, fmt.Errorf("bad common information entry (version %d)", version)
	}
	e := cie{codeAlign: c.uleb(), dataAlign: c.sleb()}
	if version == 1 {
		e.ra = c.uint(1)
	} else {
		e.ra = c.uleb()
	}
	augmentation, e.augmented = bytes.CutPrefix(augmentation, []byte("z"))
	if e.augmented {
		data := c.block()
		for _, letter := range augmentation {
			switch letter {
			case 'R':
				e.encoding = data.byte()
			case 'L':
				data.byte()
			case 'P':
				data.number(data.byte())
			}
		}
	}
	if e.ra >= numRegs {
		return cie{}, fmt.Errorf("bad return address column %d", e.ra)
	}
	e.program = c
	return e, c.err
}
