// Package recording records profiles of a running process, and reads, writes and
// summarises them. It knows no language: a runtime takes part through [lang.Sampled].
package recording

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/sample"
	"github.com/camlscope/camlscope/decode/lang"
)

// Options says what to record.
type Options struct {
	Event Event
	// Rate is samples a second: of each thread for time, and roughly, in all, for
	// allocation. Zero means the event's default.
	Rate int
	// Duration ends the recording. Zero means no limit.
	Duration time.Duration
	// Starting says that the process has only just been started, so its runtime is waited for.
	Starting bool
	// Watch, if not nil, is shown the profile so far, at the interval WatchEvery.
	Watch      func(*Profile)
	WatchEvery time.Duration
	// Guard is as [sample.Polling.Guard].
	Guard func() (done func())
	Open  core.Options
}

// MaxRate is the highest rate that may be asked for.
const MaxRate = 10000

// defaultRate is prime for time, so that it keeps step with no timer of the program.
func (e Event) defaultRate() int {
	if e == Alloc {
		return 50
	}
	return 99
}

// A recorder gathers samples from several goroutines.
type recorder struct {
	Options
	period  time.Duration
	started time.Time

	mu      sync.Mutex
	target  *sample.Target
	program program
	sites   *siteTable
	stacks  stackTable
	stack   lang.Stack // of the current sample
	threads map[int]*thread
	counts  Counts
	notes   []string
	events  *sample.Events // nil unless perf events are in use
	alloc   *allocation    // nil unless the event is Alloc
	suspect bool           // a stack was cut short, perhaps for want of a library loaded since
}

var moreProcessors sync.Once

// Record samples a process until ctx is done, the duration has passed or the
// process ends. None of those is an error.
func Record(ctx context.Context, id int, o Options) (*Profile, error) {
	target, err := sample.Attach(id, o.Open)
	if err != nil {
		return nil, err
	}
	o.Rate = cmp.Or(o.Rate, o.Event.defaultRate())
	r := &recorder{Options: o, period: time.Second / time.Duration(o.Rate), target: target, sites: newSiteTable(), threads: map[int]*thread{}}
	defer target.Close()
	// A reader that wakes must not wait for Go to take a processor from one that sleeps.
	moreProcessors.Do(func() { runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 4) })
	if err := r.load(ctx); err != nil {
		return nil, err
	}
	run, err := r.prepare()
	if err != nil {
		return nil, err
	}
	r.started = time.Now()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if o.Duration > 0 {
		defer time.AfterFunc(o.Duration, cancel).Stop()
	}
	var tending sync.WaitGroup
	tending.Go(func() {
		r.tend(ctx)
		cancel()
	})
	err = run(ctx)
	cancel()
	tending.Wait()
	if err != nil && r.counts.Samples == 0 {
		return nil, err
	}
	if err != nil {
		r.notes = append(r.notes, "the recording ended early: "+err.Error())
	}
	return r.profile(), nil
}

// prepare returns the function that takes samples until its context is done.
func (r *recorder) prepare() (run func(context.Context) error, err error) {
	poll := func(ctx context.Context) error {
		polling := sample.Polling{Period: r.period, Wall: r.Event == Wall, Guard: r.Guard}
		return sample.Poll(ctx, r.target.PID(), polling, func(s *sample.Sample) bool {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.timed(s)
		})
	}
	switch r.Event {
	case Wall:
		return poll, nil
	case Alloc:
		return r.prepareAllocation()
	}
	err = r.openClock()
	if errors.Is(err, sample.ErrRefused) {
		r.notes = append(r.notes, fmt.Sprintf("running threads were stopped briefly for each sample, since %v", err))
		return poll, nil
	}
	return func(ctx context.Context) error {
		r.events.Start(&r.mu, r.timed)
		<-ctx.Done()
		r.events.Close()
		return nil
	}, err
}

func (r *recorder) openClock() error {
	events, err := sample.NewEvents(r.target.PID())
	if err != nil {
		return err
	}
	kernel, err := events.AddClock(r.period)
	if err != nil {
		events.Close()
		return fmt.Errorf("cannot sample process %d: %w", r.target.PID(), err)
	}
	if !kernel {
		r.notes = append(r.notes, "time in the kernel is left out: that needs sudo, or kernel.perf_event_paranoid at 1")
	}
	r.events = events
	return nil
}

// tend does the work that no thread should wait for, until ctx is done or the process ends.
func (r *recorder) tend(ctx context.Context) {
	const every = 100 * time.Millisecond
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	nextWatch := time.Now().Add(r.WatchEvery)
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			// Lines are read from the process, so they cannot wait for its end.
			for r.nameOne() {
			}
			if r.target.Exited() {
				return
			}
			r.reloadIfDue(now)
			if r.Watch != nil && now.After(nextWatch) {
				r.Watch(r.profile())
				nextWatch = now.Add(r.WatchEvery)
			}
		}
	}
}

// nameOne names a new site, and reports whether there was one. Samples are read between calls.
func (r *recorder) nameOne() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.target.Focus(nil)
	return r.sites.nameOne(&r.program)
}

// profile returns what has been recorded so far.
func (r *recorder) profile() *Profile {
	for r.nameOne() {
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.sites.nameOne(&r.program) {
	}
	p := &Profile{
		Event: r.Event, Program: r.program.path, Start: r.started, Duration: time.Since(r.started), Period: r.period, Counts: r.counts,
	}
	if r.events != nil {
		p.Lost += r.events.Lost()
	}
	value := func(w *weights) (int64, int64) { return int64(w.time), 0 }
	if r.alloc != nil {
		value = r.alloc.scale(&r.stacks)
	}
	for _, e := range r.stacks.entries {
		s := r.describe(e)
		s.Value, s.Survived = value(&e.weights)
		p.Stacks = append(p.Stacks, s)
	}
	p.Notes = append(p.flaws(), r.notes...)
	p.Notes = append(p.Notes, r.program.notes()...)
	if r.alloc != nil {
		r.alloc.finish(p)
	}
	return p
}
