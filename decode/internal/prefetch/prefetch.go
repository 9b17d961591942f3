//go:build amd64 || arm64

package prefetch

import "unsafe"

// Words starts loading the words at p and q.
//
//go:noescape
func Words(p, q unsafe.Pointer)

// Block starts loading the words from just before p to a little after it.
//
//go:noescape
func Block(p unsafe.Pointer)

// Blocks is [Block] for each of ps.
//
//go:noescape
func Blocks(ps []*uint64)

// Range starts loading all of words.
//
//go:noescape
func Range(words []uint64)
