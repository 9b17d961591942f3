package heap

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// useHugePages saves most of the page faults and TLB misses of a large array.
func useHugePages(b []byte) { advise(b, unix.MADV_HUGEPAGE) }

func dropPages(b []byte) { advise(b, unix.MADV_DONTNEED) }

// advise applies advice to the whole pages of b. It is only a hint, so a
// refusal does not matter.
func advise(b []byte, advice int) {
	size := os.Getpagesize()
	b = b[min(len(b), int(-uintptr(unsafe.Pointer(&b[0]))%uintptr(size))):]
	_ = unix.Madvise(b[:len(b)/size*size], advice)
}
