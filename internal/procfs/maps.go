package procfs

import (
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/internal/machine"
)

// An Area is a mapping of a live process.
type Area struct {
	machine.Residency // only smaps has its sizes
	Inode             uint64
	Deleted           bool
	// Kernel is set for the kernel's own pages, such as [vdso].
	Kernel bool

	// Only smaps has these.
	Private        uint64 // bytes that the process has written to
	MappedByOthers uint64 // resident bytes that are mapped elsewhere too
	DontDump       bool
}

func (a Area) extent() machine.Extent { return machine.Extent{Start: a.Start, End: a.End} }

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
		case "Rss:":
			last.Resident = kilobytes(rest)
		case "Shared_Clean:", "Shared_Dirty:":
			last.MappedByOthers += kilobytes(rest)
		case "Anonymous:":
			last.Anonymous = kilobytes(rest)
			last.Private += last.Anonymous
		case "Swap:":
			last.Swapped = kilobytes(rest)
			last.Private += last.Swapped
		case "Private_Hugetlb:":
			last.Private += kilobytes(rest)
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
	a.Inode, _ = strconv.ParseUint(fields[3], 10, 64)
	if len(fields) == 5 {
		name := strings.TrimLeft(fields[4], " ")
		a.Kernel = strings.HasPrefix(name, "[v")
		if strings.HasPrefix(name, "/") {
			a.File, a.Deleted = strings.CutSuffix(strings.ReplaceAll(name, `\012`, "\n"), machine.DeletedSuffix)
			a.Offset, _ = strconv.ParseUint(fields[1], 16, 64)
		} else {
			a.Name = name
		}
	}
	return a, start < end
}

// kilobytes reads a size such as " 12 kB", and returns it in bytes.
func kilobytes(field string) uint64 {
	n, _ := strconv.ParseUint(strings.Trim(field, "\t kB"), 10, 64)
	return n << 10
}

// UsedMemory estimates the bytes that a copy of a thread's process takes.
func UsedMemory(tid int) uint64 {
	return kilobytes(Status(tid, "RssAnon")) + kilobytes(Status(tid, "RssShmem")) + kilobytes(Status(tid, "VmSwap"))
}
