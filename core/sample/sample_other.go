//go:build !linux

package sample

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/camlscope/camlscope/core"
)

// Events exist on Linux alone.
type Events struct{}

// A Probe exists on Linux alone.
type Probe struct{}

// NewEvents fails.
func NewEvents(int) (*Events, error) { return nil, errors.ErrUnsupported }

// AddClock fails.
func (*Events) AddClock(time.Duration) (bool, error) { return false, errors.ErrUnsupported }

// AddWatchpoint fails.
func (*Events) AddWatchpoint() (*Probe, error) { return nil, errors.ErrUnsupported }

// AddBreakpoint fails.
func (*Events) AddBreakpoint() (*Probe, error) { return nil, errors.ErrUnsupported }

// Start does nothing.
func (*Events) Start(*sync.Mutex, Handler) {}

// Lost returns zero.
func (*Events) Lost() int64 { return 0 }

// Close does nothing.
func (*Events) Close() {}

// Set fails.
func (*Probe) Set(core.Addr) error { return errors.ErrUnsupported }

// Clear fails.
func (*Probe) Clear() error { return errors.ErrUnsupported }

// Sleep is [time.Sleep].
func Sleep(d time.Duration) { time.Sleep(d) }

// RunPromptly runs f.
func RunPromptly(f func()) { f() }

// Lock locks mu.
func Lock(mu *sync.Mutex) bool {
	mu.Lock()
	return false
}

// Age returns zero.
func (*Sample) Age() time.Duration { return 0 }

// Poll fails.
func Poll(context.Context, int, Polling, Handler) error { return errors.ErrUnsupported }

func checkAccess(int, int) error { return errors.ErrUnsupported }
