package arena

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// ScratchFile makes a file in dir that has no name, so that nothing is left
// behind however the program ends.
func ScratchFile(dir string) (*os.File, error) {
	f, err := os.CreateTemp(dir, "camlscope-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// DiskRoom returns the free bytes in a folder that can be written. A file system
// that lives in memory has none.
func DiskRoom(dir string) uint64 {
	const tmpfs, ramfs = 0x01021994, 0x858458f6
	var stat unix.Statfs_t
	if unix.Access(dir, unix.W_OK) != nil || unix.Statfs(dir, &stat) != nil || stat.Type == tmpfs || stat.Type == ramfs {
		return 0
	}
	return stat.Bavail * uint64(stat.Bsize)
}
