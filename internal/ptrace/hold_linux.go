package ptrace

import (
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/procfs"
)

// A Hold keeps every thread of a process stopped.
//
// It sends no signal, and never waits for a tracee: waiting would take from the
// kernel a signal that the thread stopped to receive. So if this program is
// killed at any point, the process runs on with nothing lost. For the same
// reason a system call is set to restart as soon as its thread stops.
type Hold struct {
	PID     int
	stopped []int
	// Stuck threads did not stop in time: they are in an uninterruptible wait.
	Stuck []int
}

// Patience is how long a thread may take to stop.
const Patience = 3 * time.Second

// Stop stops threads until no new one appears: only a running thread starts another.
func (h *Hold) Stop(ctx context.Context) error {
	seen := map[int]bool{}
	for {
		tids := procfs.Threads(h.PID)
		known := len(seen)
		var pending []int
		for _, tid := range tids {
			if seen[tid] {
				continue
			}
			seen[tid] = true
			if err := interrupt(tid); err == nil {
				pending = append(pending, tid)
			} else if !procfs.IsGone(tid) {
				return errors.Join(AttachError(h.PID, tid, err), h.await(ctx, pending))
			}
		}
		if err := h.await(ctx, pending); err != nil {
			return err
		}
		// A listing skips threads when others exit under it, so check the count.
		count, _ := strconv.Atoi(procfs.Status(h.PID, "Threads"))
		if len(seen) == known && count <= len(tids) {
			return nil
		}
	}
}

// interrupt asks a thread to stop, attaching to it unless that is done.
func interrupt(tid int) error {
	if Request(unix.PTRACE_INTERRUPT, tid, 0) == nil {
		return nil
	}
	if err := Request(unix.PTRACE_SEIZE, tid, 0); err != nil {
		return err
	}
	return Request(unix.PTRACE_INTERRUPT, tid, 0)
}

// await returns once each of the threads has stopped, exited or proved stuck.
func (h *Hold) await(ctx context.Context, pending []int) error {
	deadline := time.Now().Add(Patience)
	for pause := 20 * time.Microsecond; ; pause = min(2*pause, time.Millisecond) {
		pending = slices.DeleteFunc(pending, func(tid int) bool {
			if Siginfo(tid) == nil {
				return procfs.IsGone(tid)
			}
			RestartCall(tid)
			h.stopped = append(h.stopped, tid)
			return true
		})
		// A thread that is let go before it stops cannot have its call restarted.
		cancelled := ctx.Err() != nil && !slices.ContainsFunc(pending, canStop)
		if len(pending) == 0 || time.Now().After(deadline) || cancelled {
			h.Stuck = append(h.Stuck, pending...)
			return ctx.Err()
		}
		time.Sleep(pause)
	}
}

func canStop(tid int) bool { return !strings.HasPrefix(procfs.Status(tid, "State"), "D") }

// Release detaches, handing each thread the signal that it stopped to receive.
func (h *Hold) Release() {
	for _, tid := range h.Stuck {
		RestartCall(tid) // it may have stopped since
	}
	for _, tid := range slices.Concat(h.stopped, h.Stuck) {
		if info := Siginfo(tid); info != nil {
			signal := int(binary.LittleEndian.Uint32(info))
			isEvent := int32(binary.LittleEndian.Uint32(info[8:]))>>8 > 0
			if isEvent {
				signal = 0
			}
			_ = Request(unix.PTRACE_DETACH, tid, signal) // it fails only for a thread that was killed
		}
	}
}

// Threads returns the threads that are stopped, the main one first.
func (h *Hold) Threads() ([]machine.Thread, error) {
	var threads []machine.Thread
	for _, tid := range slices.Sorted(slices.Values(h.stopped)) {
		t := ReadThread(tid, 0)
		general := regset(tid, elf.NT_PRSTATUS)
		switch {
		case general == nil:
		case len(general) != machine.GeneralSize(machine.HostArch()):
			return nil, fmt.Errorf("process %d is 32-bit; only amd64 and arm64 are supported", h.PID)
		case tid == h.PID:
			threads = slices.Insert(threads, 0, t)
		default:
			threads = append(threads, t)
		}
	}
	return threads, nil
}
