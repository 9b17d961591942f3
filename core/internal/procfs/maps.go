package procfs

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core/internal/machine"
	"github.com/camlscope/camlscope/core/internal/raw"
)

// An Area is a mapping of a live process.
type Area struct {
	machine.Mapping
	Shared, Deleted bool
	// Kernel is set for the kernel's own pages, such as [vdso].
	Kernel bool

	// Only smaps has these.
	Private  uint64 // bytes that the process has written to
	DontDump bool
}

// ParseMaps reads /proc/PID/maps or smaps.
func ParseMaps(text string) []Area {
	var areas []Area
	for line := range strings.Lines(text) {
		key, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if !strings.HasSuffix(key, ":") {
			if a, ok := parseArea(key, rest); ok {
				areas = append(areas, a)
			}
			continue
		}
		if len(areas) == 0 {
			continue
		}
		switch last := &areas[len(areas)-1]; key {
		case "Anonymous:", "Swap:", "Private_Hugetlb:":
			kb, _ := strconv.ParseUint(strings.Trim(rest, " kB"), 10, 64)
			last.Private += kb << 10
		case "VmFlags:":
			last.DontDump = strings.Contains(rest, " dd") || strings.Contains(rest, " io")
		}
	}
	return areas
}

// parseArea reads "start-end" and "perms offset device inode path".
func parseArea(span, rest string) (a Area, ok bool) {
	from, to, _ := strings.Cut(span, "-")
	fields := strings.SplitN(rest, " ", 5)
	if len(fields) < 4 {
		return a, false
	}
	start, _ := strconv.ParseUint(from, 16, 64)
	end, _ := strconv.ParseUint(to, 16, 64)
	a.Start, a.End, a.Shared = machine.Addr(start), machine.Addr(end), strings.HasSuffix(fields[0], "s")
	for i, bit := range []machine.Perm{machine.Read, machine.Write, machine.Exec} {
		if strings.Contains(fields[0], "rwx"[i:i+1]) {
			a.Perm |= bit
		}
	}
	if len(fields) == 5 {
		name := strings.TrimLeft(fields[4], " ")
		a.Kernel = strings.HasPrefix(name, "[v")
		if strings.HasPrefix(name, "/") {
			a.File, a.Deleted = strings.CutSuffix(strings.ReplaceAll(name, `\012`, "\n"), machine.DeletedSuffix)
			a.Offset, _ = strconv.ParseUint(fields[1], 16, 64)
		}
	}
	return a, start < end
}

// UsedPages returns the parts of an area that may hold anything but zeroes: for
// anonymous memory, the pages that are present or swapped out.
func UsedPages(tid int, a Area) []machine.Extent {
	const presentOrSwapped = 3 << 62
	all := []machine.Extent{{Start: a.Start, End: a.End}}
	if a.File != "" || a.Shared || a.Kernel || a.Private >= a.Size() {
		return all
	}
	pagemap, err := os.Open(filepath.Join(Dir(tid), "pagemap"))
	if err != nil {
		return all
	}
	defer pagemap.Close()
	if a.Private == 0 {
		return nil
	}
	var used []machine.Extent
	page := machine.Addr(os.Getpagesize())
	buf := make([]byte, min(8*(a.End-a.Start)/page, 1<<18))
	for at := a.Start; at < a.End; {
		entries := raw.Clip(buf, 0, uint64(8*((a.End-at)/page)))
		if _, err := pagemap.ReadAt(entries, int64(8*(at/page))); err != nil {
			return all
		}
		for ; len(entries) > 0; entries, at = entries[8:], at+page {
			switch n := len(used); {
			case binary.LittleEndian.Uint64(entries)&presentOrSwapped == 0:
			case n > 0 && used[n-1].End == at:
				used[n-1].End += page
			default:
				used = append(used, machine.Extent{Start: at, End: at + page})
			}
		}
	}
	return used
}
