//go:build !linux

package arena

// PreferHugePages does nothing outside Linux.
func PreferHugePages([]byte) {}
