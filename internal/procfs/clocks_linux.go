package procfs

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/internal/machine"
)

// Clocks returns the time now, as a thread sees it in its time namespace.
func Clocks(tid int) machine.Clocks {
	read := func(clock int32) time.Duration {
		var t unix.Timespec
		_ = unix.ClockGettime(clock, &t) // Linux always has these clocks
		return time.Duration(t.Nano())
	}
	now := machine.Clocks{Wall: time.Now().UTC(), Monotonic: read(unix.CLOCK_MONOTONIC), Boot: read(unix.CLOCK_BOOTTIME)}
	theirs, ours := timeOffsets(Dir(tid)), timeOffsets("/proc/self")
	now.Monotonic += theirs["monotonic"] - ours["monotonic"]
	now.Boot += theirs["boottime"] - ours["boottime"]
	return now
}

func timeOffsets(dir string) map[string]time.Duration {
	data, _ := os.ReadFile(dir + "/timens_offsets") // absent without time namespaces
	offsets := map[string]time.Duration{}
	for line := range strings.Lines(string(data)) {
		var clock string
		var seconds, rest time.Duration
		if _, err := fmt.Sscan(line, &clock, &seconds, &rest); err == nil {
			offsets[clock] = seconds*time.Second + rest
		}
	}
	return offsets
}
