//go:build !amd64 && !arm64

package heap

import "unsafe"

func prefetch(_, _ unsafe.Pointer) {}

func prefetchBlock(unsafe.Pointer) {}
