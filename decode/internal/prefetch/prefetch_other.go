//go:build !amd64 && !arm64

package prefetch

import "unsafe"

func Words(_, _ unsafe.Pointer) {}

func Block(unsafe.Pointer) {}

func Blocks([]*uint64) {}

func Range([]uint64) {}
