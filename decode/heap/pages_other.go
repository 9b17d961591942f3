//go:build !linux

package heap

func useHugePages([]byte) {}

func dropPages([]byte) {}
