package arena

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// PreferHugePages spares most of the page faults of filling b. It is a hint.
func PreferHugePages(b []byte) { _ = unix.Madvise(b, unix.MADV_HUGEPAGE) }

// reserveBlocks makes f size bytes long, with its blocks allocated if the file system can.
func reserveBlocks(f *os.File, size int64) error {
	err := unix.Fallocate(int(f.Fd()), 0, 0, size)
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EINTR) {
		return f.Truncate(size)
	}
	return err
}

func remap(data []byte, size int) ([]byte, error) {
	return unix.Mremap(data, size, unix.MREMAP_MAYMOVE)
}
