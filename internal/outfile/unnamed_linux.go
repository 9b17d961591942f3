package outfile

import (
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// createUnnamed makes a file in dir that vanishes unless it is given a name.
// Errors about it go by the name in label.
func createUnnamed(dir, label string) (*os.File, error) {
	fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), label)
	if _, err := os.Stat(linkTo(f)); err != nil { // without /proc it could never be named
		f.Close()
		return nil, err
	}
	return f, nil
}

func linkTo(f *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(f.Fd())) }

// giveName names a file from createUnnamed. The name must be free.
func giveName(f *os.File, path string) error {
	if err := unix.Linkat(unix.AT_FDCWD, linkTo(f), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW); err != nil {
		return &fs.PathError{Op: "link", Path: path, Err: err}
	}
	return nil
}
