// Package prefetch asks the processor for memory that will soon be read. A walk
// that does so for a few dozen blocks at a time waits once for them all.
package prefetch

import "unsafe"

// Word starts loading the word at p.
func Word(p unsafe.Pointer) { Words(p, p) }
