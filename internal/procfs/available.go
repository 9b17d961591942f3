package procfs

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// AvailableMemory returns how many more bytes this program can use before the
// machine, or any of the cgroups that it is in, runs out. The root is "/".
func AvailableMemory(root fs.FS) uint64 {
	available := uint64(math.MaxUint64)
	if kB, ok := number(root, "proc/meminfo", "MemAvailable:"); ok {
		available = kB << 10
	}
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		switch {
		case controllers == "":
			available = min(available, cgroupV2.available(root, group))
		case slices.Contains(strings.Split(controllers, ","), "memory"):
			available = min(available, cgroupV1.available(root, group))
		}
	}
	return available
}

// cgroupFiles names the files of the memory controller, and the key in
// memory.stat for cached pages that the kernel would drop first.
type cgroupFiles struct{ mount, limit, usage, inactive string }

var (
	cgroupV1 = cgroupFiles{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"}
	cgroupV2 = cgroupFiles{"sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"}
)

// available returns the least room in a group and its ancestors. A container may
// see only its own group, at the top.
func (c cgroupFiles) available(root fs.FS, group string) uint64 {
	available := uint64(math.MaxUint64)
	for group = path.Join("/", group); ; group = path.Dir(group) {
		dir := c.mount + strings.TrimSuffix(group, "/") + "/"
		if limit, ok := number(root, dir+c.limit, ""); ok {
			usage, _ := number(root, dir+c.usage, "")
			inactive, _ := number(root, dir+"memory.stat", c.inactive+" ")
			available = min(available, limit-min(limit, usage-min(usage, inactive)))
		}
		if group == "/" {
			return available
		}
	}
}

// number returns the number on the first line of a file that starts with key.
func number(root fs.FS, name, key string) (uint64, bool) {
	data, _ := fs.ReadFile(root, name)
	_, rest, _ := strings.Cut("\n"+string(data), "\n"+key)
	digits, _, _ := strings.Cut(rest, "\n")
	n, err := strconv.ParseUint(strings.Trim(digits, "\t kB"), 10, 64)
	return n, err == nil
}

// OwnMemory returns the bytes of anonymous memory that this program has resident, or 0 if that is not known.
func OwnMemory(root fs.FS) uint64 {
	kB, _ := number(root, "proc/self/status", "RssAnon:")
	return kB << 10
}

// OwnData returns the bytes that count towards this program's RLIMIT_DATA, or 0 if that is not known.
func OwnData(root fs.FS) uint64 {
	kB, _ := number(root, "proc/self/status", "VmData:")
	return kB << 10
}
