package arena

import "golang.org/x/sys/unix"

// PreferHugePages spares most of the page faults of filling b. It is a hint.
func PreferHugePages(b []byte) { _ = unix.Madvise(b, unix.MADV_HUGEPAGE) }
