package procfs

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// Memory reads the memory of the process that has this thread.
type Memory int

// ReadAt reads at an address.
func (tid Memory) ReadAt(b []byte, addr int64) (int, error) {
	if len(b) == 0 {
		return 0, nil
	}
	local := unix.Iovec{Base: &b[0]}
	local.SetLen(len(b))
	n, err := unix.ProcessVMReadv(int(tid), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(b)}}, 0)
	switch {
	case errors.Is(err, unix.ESRCH):
		return 0, ErrExited
	case err != nil:
		return 0, err
	case n < len(b):
		return n, io.ErrUnexpectedEOF
	}
	return n, nil
}
