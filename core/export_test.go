package core

import "testing"

// LimitRoom pretends that the machine has this much free memory, and only these folders.
func LimitRoom(t *testing.T, memory uint64, dirs ...string) {
	oldMemory, oldDirs := availableMemory, scratchDirs
	t.Cleanup(func() { availableMemory, scratchDirs = oldMemory, oldDirs })
	availableMemory = func() uint64 { return memory }
	scratchDirs = func() []string { return dirs }
}
