package core

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

func procDir(id int) string { return "/proc/" + strconv.Itoa(id) }

// procStatus returns a field of a thread's status file, or "" if it is gone.
func procStatus(tid int, key string) string {
	data, _ := os.ReadFile(filepath.Join(procDir(tid), "status"))
	_, rest, _ := strings.Cut("\n"+string(data), "\n"+key+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// An area is a mapping of a live process.
type area struct {
	Mapping
	shared, deleted bool
	// kernel is set for the kernel's own pages, such as [vdso].
	kernel bool

	// Only smaps has these.
	private  uint64 // bytes that the process has written to
	dontDump bool
}

// parseMaps reads /proc/PID/maps or smaps.
func parseMaps(text string) []area {
	var areas []area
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
			last.private += kb << 10
		case "VmFlags:":
			last.dontDump = strings.Contains(rest, " dd") || strings.Contains(rest, " io")
		}
	}
	return areas
}

// parseArea reads "start-end" and "perms offset device inode path".
func parseArea(span, rest string) (a area, ok bool) {
	from, to, _ := strings.Cut(span, "-")
	fields := strings.SplitN(rest, " ", 5)
	if len(fields) < 4 {
		return a, false
	}
	start, _ := strconv.ParseUint(from, 16, 64)
	end, _ := strconv.ParseUint(to, 16, 64)
	a.Start, a.End, a.shared = Addr(start), Addr(end), strings.HasSuffix(fields[0], "s")
	for i, bit := range []Perm{Read, Write, Exec} {
		if strings.Contains(fields[0], "rwx"[i:i+1]) {
			a.Perm |= bit
		}
	}
	if len(fields) == 5 {
		name := strings.TrimLeft(fields[4], " ")
		a.kernel = strings.HasPrefix(name, "[v")
		if strings.HasPrefix(name, "/") {
			a.File, a.deleted = strings.CutSuffix(strings.ReplaceAll(name, `\012`, "\n"), deletedSuffix)
			a.Offset, _ = strconv.ParseUint(fields[1], 16, 64)
		}
	}
	return a, start < end
}
