//go:build amd64 || arm64

package heap

import "unsafe"

// prefetch starts loading the words at p and q.
//
//go:noescape
func prefetch(p, q unsafe.Pointer)

// prefetchBlock starts loading the words from just before p to a little after it.
//
//go:noescape
func prefetchBlock(p unsafe.Pointer)
