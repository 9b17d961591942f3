package sample

import (
	"encoding/binary"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A ring is the buffer into which the kernel writes the samples of one processor.
type ring struct {
	cpu, fd int
	mapped  []byte // a page of control, then the data
	record  []byte // holds a record that wraps round
}

// openRings opens a ring for each processor that is online.
func openRings() ([]*ring, error) {
	online, err := os.ReadFile("/sys/devices/system/cpu/online")
	if err != nil {
		return nil, err
	}
	var rings []*ring
	for _, cpu := range parseCPUs(string(online)) {
		r, err := openRing(cpu)
		if err != nil {
			return rings, err
		}
		rings = append(rings, r)
	}
	return rings, nil
}

// parseCPUs reads a list such as "0-3,8".
func parseCPUs(list string) (cpus []int) {
	for span := range strings.SplitSeq(strings.TrimSpace(list), ",") {
		from, to, _ := strings.Cut(span, "-")
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		for cpu := first; cpu <= max(first, last); cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// openRing hangs the ring on an idle event of this process, so that it outlasts
// any thread of the target.
func openRing(cpu int) (*ring, error) {
	const size = 512 << 10 // what the kernel grants any user for each processor
	attr := newAttr(unix.PERF_TYPE_SOFTWARE)
	attr.Config = unix.PERF_COUNT_SW_DUMMY
	attr.Bits = attr.Bits&^unix.PerfBitInherit | unix.PerfBitExcludeKernel
	fd, err := unix.PerfEventOpen(&attr, os.Getpid(), cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	mapped, err := unix.Mmap(fd, 0, os.Getpagesize()+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return &ring{cpu: cpu, fd: fd, mapped: mapped}, nil
}

func (r *ring) close() {
	_ = unix.Munmap(r.mapped) // it is a whole mapping
	closeAll([]int{r.fd})
}

// recordHeaderSize is the size of a perf_event_header: type, flags and size.
const recordHeaderSize = 8

// drain passes each record to visit, and frees its room afterwards.
func (r *ring) drain(visit func(kind uint32, flags uint16, body []byte)) {
	page := (*unix.PerfEventMmapPage)(unsafe.Pointer(&r.mapped[0]))
	data := r.mapped[os.Getpagesize():]
	for tail := page.Data_tail; tail != atomic.LoadUint64(&page.Data_head); {
		record := data[tail%uint64(len(data)):]
		size := int(binary.LittleEndian.Uint16(record[6:]))
		if size > len(record) {
			r.record = append(append(r.record[:0], record...), data[:size-len(record)]...)
			record = r.record
		}
		visit(binary.LittleEndian.Uint32(record), binary.LittleEndian.Uint16(record[4:]), record[recordHeaderSize:size])
		tail += uint64(size)
		atomic.StoreUint64(&page.Data_tail, tail)
	}
}
