package procfs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/raw"
)

// Bits of an entry in /proc/PID/pagemap.
const (
	pagePresent   = 1 << 63
	pageSwapped   = 1 << 62
	pageExclusive = 1 << 56
)

// Pages reads a process's memory without adding to its resident size. Reading a
// page that it has not mapped would map it, and for shared memory allocate it
// too, so such a page is taken from the file behind it.
type Pages struct {
	tid     int
	pagemap *os.File // nil where the kernel has none; every page then counts as mapped

	mu     sync.Mutex
	mapped map[Area][]machine.Extent
}

// OpenPages returns the pages of the process that has a thread.
func OpenPages(tid int) *Pages {
	pagemap, _ := os.Open(Dir(tid) + "/pagemap")
	return &Pages{tid: tid, pagemap: pagemap, mapped: map[Area][]machine.Extent{}}
}

// Close frees what p holds.
func (p *Pages) Close() {
	if p.pagemap != nil {
		_ = p.pagemap.Close() // it was only read
	}
}

// find returns the runs of pages in e whose entries satisfy keep.
func (p *Pages) find(e machine.Extent, keep func(entry uint64) bool) []machine.Extent {
	var found []machine.Extent
	page := machine.Addr(os.Getpagesize())
	first, end := e.Start/page, (e.End+page-1)/page
	buf := make([]byte, min(8*(end-first), 1<<18))
	for n := first; n < end; {
		entries := raw.Clip(buf, 0, uint64(8*(end-n)))
		if _, err := p.pagemap.ReadAt(entries, int64(8*n)); err != nil {
			return []machine.Extent{e}
		}
		for ; len(entries) > 0; entries, n = entries[8:], n+1 {
			if keep(binary.LittleEndian.Uint64(entries)) {
				found = machine.AppendExtent(found, max(n*page, e.Start), min((n+1)*page, e.End))
			}
		}
	}
	return found
}

func isMapped(entry uint64) bool { return entry&(pagePresent|pageSwapped) != 0 }

// mappedIn returns the pages of an area from smaps that are mapped. The process waits
// while its page map is read, so that is done once.
func (p *Pages) mappedIn(a Area) []machine.Extent {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.mapped[a] == nil {
		p.mapped[a] = slices.Clip(p.find(a.extent(), isMapped))
	}
	return p.mapped[a]
}

// Resident returns the parts of an area from smaps that count in the resident size.
func (p *Pages) Resident(a Area) []machine.Extent {
	switch a.Resident {
	case 0:
		return nil
	case a.Size():
		return []machine.Extent{a.extent()}
	}
	var mapped uint64
	for _, e := range p.mappedIn(a) {
		mapped += e.Size()
	}
	if mapped == a.Resident {
		return p.mappedIn(a)
	}
	// The kernel's one page of zeroes is present, but neither counted nor exclusive.
	want := uint64(pagePresent)
	if a.MappedByOthers == 0 {
		want |= pageExclusive
	}
	return p.find(a.extent(), func(entry uint64) bool { return entry&want == want })
}

// Used returns the parts of an area from smaps that hold data. The rest is
// zeroes if whole is set, and otherwise unreadable for the reason [ErrUntouched].
func (p *Pages) Used(a Area) (used []machine.Extent, whole bool) {
	switch {
	case a.Shared:
		f, err := p.openBacking(a)
		if err != nil {
			return p.mappedIn(a), false
		}
		defer f.Close()
		return dataExtents(f, a), true
	case a.File != "" || a.Kernel || a.Private >= a.Size():
		return []machine.Extent{a.extent()}, true
	case a.Private == 0 && p.pagemap != nil:
		return nil, true
	}
	return p.mappedIn(a), true
}

// dataExtents returns the parts of an area where its file has no hole.
func dataExtents(f *os.File, a Area) []machine.Extent {
	var found []machine.Extent
	end := int64(a.Offset + a.Size())
	addr := func(off int64) machine.Addr {
		return a.Start + machine.Addr(raw.AlignUp(uint64(min(off, end)), machine.PageSize)-a.Offset)
	}
	for hole := int64(a.Offset); hole < end; {
		data, err := f.Seek(hole, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) || data >= end {
			break
		}
		if err == nil {
			hole, err = f.Seek(data, unix.SEEK_HOLE)
		}
		if err != nil {
			return []machine.Extent{a.extent()}
		}
		found = machine.AppendExtent(found, addr(data&^(machine.PageSize-1)), addr(hole))
	}
	return found
}

// openBacking opens the regular file behind an area. The kernel's link to it
// takes privilege; without that, the file must still have its name.
func (p *Pages) openBacking(a Area) (*os.File, error) {
	paths := []string{fmt.Sprintf("%s/map_files/%x-%x", Dir(p.tid), uint64(a.Start), uint64(a.End))}
	if !a.Deleted {
		paths = append(paths, Dir(p.tid)+"/root"+a.File)
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Ino == a.Inode {
			return os.Open(path)
		}
	}
	return nil, os.ErrNotExist
}

// ErrUntouched says that a page was left unread for the sake of the process.
var ErrUntouched = errors.New("it is shared memory that the process has not touched, and only root can read that without growing the process")

// Reader reads an area, with addresses for offsets.
func (p *Pages) Reader(a Area) io.ReaderAt {
	if a.Kernel {
		return Memory(p.tid)
	}
	return areaReader{p, a}
}

// UsedReader is Reader for the parts that [Pages.Used] has returned. Those of an
// anonymous area are known to be mapped, so the page map is not asked again.
func (p *Pages) UsedReader(a Area) io.ReaderAt {
	if a.File == "" && a.Inode == 0 && !a.Shared {
		return Memory(p.tid)
	}
	return p.Reader(a)
}

type areaReader struct {
	*Pages
	area Area
}

func (r areaReader) ReadAt(b []byte, addr int64) (int, error) {
	start, end := machine.Addr(addr), machine.Addr(addr)+machine.Addr(len(b))
	var file *os.File
	mapped := r.find(machine.Extent{Start: start, End: end}, isMapped)
	complete := len(mapped) == 1 && mapped[0].Size() == uint64(len(b))
	if !complete && r.area.Inode != 0 {
		file, _ = r.openBacking(r.area)
		defer file.Close()
	}
	done := 0
	for _, e := range append(mapped, machine.Extent{Start: end, End: end}) {
		n, err := r.readUnmapped(file, b[done:e.Start-start], start+machine.Addr(done))
		done += n
		if err == nil {
			n, err = Memory(r.tid).ReadAt(b[done:e.End-start], int64(e.Start))
			done += n
		}
		if err != nil {
			return done, err
		}
	}
	return done, nil
}

// readUnmapped reads pages that the process has not mapped. The file may be nil.
func (r areaReader) readUnmapped(file *os.File, b []byte, at machine.Addr) (int, error) {
	switch {
	case len(b) == 0:
		return 0, nil
	case file != nil:
		return readPages(file, b, r.area.Offset+uint64(at-r.area.Start))
	case r.area.Shared:
		return 0, ErrUntouched
	case r.area.Inode != 0:
		// Such as a library that was upgraded. The kernel can drop these pages again.
		return Memory(r.tid).ReadAt(b, int64(at))
	}
	clear(b)
	return len(b), nil
}

// readPages reads a file as a mapping shows it, with zeroes to the end of its last page.
func readPages(file *os.File, b []byte, off uint64) (int, error) {
	n, err := file.ReadAt(b, int64(off))
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	padded := min(len(b), int(raw.AlignUp(off+uint64(n), uint64(os.Getpagesize()))-off))
	clear(b[n:padded])
	if padded < len(b) {
		return padded, io.ErrUnexpectedEOF
	}
	return padded, nil
}
