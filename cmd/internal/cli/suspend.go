package cli

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"weak"

	"github.com/camlscope/camlscope/core"
)

// suspension makes Ctrl-Z let live targets go first: they would otherwise stand
// still for as long as this program does. There is one, as there is one handler.
var suspension suspender

type suspender struct {
	mu      sync.Mutex // held while a process is being stopped
	targets []weak.Pointer[core.Process]
	watch   sync.Once
}

// PutOffSuspension makes Ctrl-Z wait until done is called. It is for a command
// that stops a process briefly, and not through a session.
func PutOffSuspension() (done func()) {
	s := &suspension
	// Go cannot give a signal its default action back, so the handler stays.
	s.watch.Do(func() {
		if signal.Ignored(syscall.SIGTSTP) {
			return
		}
		requests := make(chan os.Signal, 1)
		signal.Notify(requests, syscall.SIGTSTP)
		go func() {
			for range requests {
				s.suspend()
			}
		}()
	})
	s.mu.Lock()
	return s.mu.Unlock
}

// open is core.Open, for a process that suspend will release.
func (s *suspender) open(ctx context.Context, target string, o core.Options) (*core.Process, error) {
	if _, err := os.Stat(target); err == nil {
		return core.Open(ctx, target, o)
	}
	defer PutOffSuspension()()
	p, err := core.Open(ctx, target, o)
	if err == nil {
		s.targets = slices.DeleteFunc(s.targets, func(t weak.Pointer[core.Process]) bool { return t.Value() == nil })
		s.targets = append(s.targets, weak.Make(p))
	}
	return p, err
}

// suspend stops this program, unless a target cannot be let go.
func (s *suspender) suspend() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, target := range s.targets {
		if p := target.Value(); p != nil && p.Release(context.Background()) != nil {
			return
		}
	}
	// The stop arrives a little after Kill returns, and no process may be held by then.
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	if os.Getpid() != 1 && syscall.Kill(os.Getpid(), syscall.SIGSTOP) == nil { // init cannot stop itself
		<-continued
	}
}
