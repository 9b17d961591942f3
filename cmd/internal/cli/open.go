package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/internal/mapped"
)

// A Need is what a command wants of the instant at which a live target stops.
type Need uint8

// The needs.
const (
	// WholeHeap waits until no blocks are being moved, and needs room for a copy.
	WholeHeap Need = iota
	// SettledHeap tries harder for an instant when no C code is running.
	SettledHeap
	// FewValues waits as WholeHeap does, and seldom makes a copy.
	FewValues
	// AsFound takes the first instant, whatever the process is doing.
	AsFound
)

const (
	// maxPause is how long a live target stands still before the work goes on over a copy.
	maxPause = 100 * time.Millisecond
	// A command waits for the end of a collection until both of these are spent:
	// on a loaded machine, few attempts fit in the time.
	maxWait, maxAttempts = 10 * time.Second, 50
)

// settleAttempts is how many stops may go to finding no C code running, which
// may have a block half filled.
var settleAttempts = map[Need]int{WholeHeap: 5, SettledHeap: 30}

// maxCollections ends that search early in a program that is nearly always
// collecting, as one with more domains than processors is. It hardly ever settles.
const maxCollections = 8

// maxFillings is how many stops are passed over because C code may have been filling in
// a block. A long call of C looks the same, so that is no reason to wait for long.
const maxFillings = 30

// A search counts the stops that have gone to finding an instant that suits a need.
type search struct {
	need                         Need
	stops, collections, fillings int
}

// Open returns a session like s on another target, whose whole heap is wanted.
// The caller closes its process.
func (s *Session) Open(ctx context.Context, target string) (*Session, error) {
	return s.open(ctx, target, WholeHeap)
}

// open lets a live target run on, and stops it again, until an instant suits the need.
func (s *Session) open(ctx context.Context, target string, need Need) (*Session, error) {
	options := s.options
	options.MaxPause, options.WillRelease = maxPause, need == WholeHeap || need == SettledHeap
	deadline := time.Now().Add(maxWait)
	search := search{need: need}
	for {
		stoppedAt := time.Now()
		p, err := suspension.open(ctx, target, options)
		if options.Previous != nil {
			_ = options.Previous.Close() // nothing that it read is used
		}
		if err != nil {
			return nil, err
		}
		opened := *s
		opened.Use(p, nil)
		if !p.Live() || search.accepts(&opened) || search.stops >= maxAttempts && time.Now().After(deadline) {
			for _, reason := range p.Partial() {
				s.Observer().Notef("results are partial: %s", reason)
			}
			return &opened, nil
		}
		// Reading symbols is most of a first stop. The later ones take them over.
		p.Discard()
		options.Previous = p
		// The process runs for at least as long as it stood still. The random part
		// grows, so that stops neither keep step with its collections nor pester it.
		run := time.Since(stoppedAt) + rand.N(time.Duration(search.stops)*time.Millisecond)
		select {
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), p.Close())
		case <-time.After(run):
		}
	}
}

// accepts reports whether the stop that s is at will do.
func (c *search) accepts(s *Session) bool {
	c.stops++
	if c.need == AsFound || s.detect() != nil {
		return true // the command reports a runtime that is missing
	}
	if mover, ok := s.runtime.(lang.Mover); ok && mover.Moving() {
		c.collections++
		return false
	}
	if filler, ok := s.runtime.(lang.Filler); ok && c.need != FewValues && c.fillings < maxFillings && filler.Filling() {
		c.fillings++
		return false
	}
	settler, ok := s.runtime.(lang.Settler)
	return !ok || c.stops >= settleAttempts[c.need] || c.collections >= maxCollections || settler.Settled()
}

// Guard runs work that reads the target. If the target has changed under it, that
// is the error, and not the wrong answer or the fault that came of it.
func (s *Session) Guard(work func() error) error {
	if err := s.spoiled(); err != nil {
		return err
	}
	err := mapped.Catch(work)
	if errors.As(err, new(ExitStatus)) {
		return err // a shell has reported its commands' failures
	}
	if errors.Is(err, mapped.ErrFault) && s.proc != nil {
		s.fault = fmt.Errorf("%w; open the target again", err) // what was being worked out is half done
	}
	return cmp.Or(s.spoiled(), err)
}

func (s *Session) spoiled() error {
	if s.proc == nil {
		return nil
	}
	return cmp.Or(s.proc.Err(), s.fault)
}
