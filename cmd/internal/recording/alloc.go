package recording

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/sample"
	"github.com/camlscope/camlscope/decode/lang"
)

const wordSize = 8

// An allocation samples who allocates, with three hardware probes.
//
//   - roaming watches a random word of the nurseries. It fires in the code that
//     initialises that word, so every word allocated is equally likely to be sampled.
//   - follower watches the header of a block that was sampled. The next write there is
//     either the collector moving the block, or a new block: it survived, or it died.
//   - direct is a breakpoint on the allocator of blocks too large for a nursery.
//
// Where a probe is set, and for how long, depends on the clock and on past rates
// but never on a hit. Otherwise the samples would lock on to a loop's period.
//
// Its fields are guarded by the recorder's lock.
type allocation struct {
	r                         *recorder
	roaming, follower, direct *sample.Probe

	nurseries []lang.Nursery
	size      int64   // of all nurseries, in bytes
	rate      float64 // bytes allocated in them a second, lately
	// boost is how many times as long as it is set the roaming probe could have been.
	boost    float64
	position int64        // of the roaming probe, in words
	lastHit  write        // of the roaming probe
	stolen   atomic.Int64 // nanoseconds for which hits have kept threads waiting
	// watched is the word of the roaming probe. After overdue it should have moved on, and hits are
	// not counted: a wait for a processor would give one site as many samples as all others.
	watched core.Addr
	overdue time.Time

	followed   trackedBlock
	followCost time.Duration // of setting the follower
	followAt   time.Time     // when that may be done again
	movers     map[core.Addr]bool

	directHits []directHit // in this epoch
	epochAt    time.Time
	epoch      lang.Allocated
	estimate
}

// A write is a word being written in one cycle of its nursery.
type write struct {
	addr  core.Addr
	cycle uint64
}

// trackedBlock is a block whose fate is not known yet.
type trackedBlock struct {
	write
	entry  *entry // nil if no block is being followed
	weight float64
}

type directHit struct {
	entry *entry
	bytes int64
}

// epochLength is how often rates and nurseries are read.
const epochLength = 40 * time.Millisecond

func (r *recorder) prepareAllocation() (run func(context.Context) error, err error) {
	a := &allocation{r: r, boost: 1, position: rand.Int64N(1 << 40), movers: map[core.Addr]bool{}}
	if err := a.readNurseries(); err != nil {
		return nil, fmt.Errorf("cannot sample the allocation of process %d: %w", r.target.PID(), err)
	}
	events, err := sample.NewEvents(r.target.PID())
	if err == nil {
		err = a.addProbes(events)
	}
	if err != nil {
		return nil, fmt.Errorf("sampling allocation needs hardware watchpoints, but %w", err)
	}
	r.events, r.alloc = events, a
	return a.run, nil
}

func (a *allocation) addProbes(events *sample.Events) (err error) {
	a.roaming, err = events.AddWatchpoint()
	if err == nil {
		a.follower, err = events.AddWatchpoint()
	}
	if err == nil {
		a.direct, err = events.AddBreakpoint()
	}
	if err != nil {
		events.Close()
	}
	return err
}

// sampler returns nil while the process runs nothing whose allocation can be sampled.
func (a *allocation) sampler() lang.AllocationSampler {
	s, _ := a.r.program.sampler.(lang.AllocationSampler)
	return s
}

func (a *allocation) readNurseries() error {
	switch prog := &a.r.program; {
	case prog.runtime == nil:
		return prog.why
	case a.sampler() == nil:
		return errors.New(prog.runtime.Name() + " offers no way to")
	}
	nurseries, err := a.sampler().Nurseries()
	if err != nil {
		return err
	}
	a.nurseries, a.size = nurseries, 0
	for _, n := range nurseries {
		a.size += int64(n.End - n.Start)
	}
	return nil
}

// nextWord steps through the nurseries by the golden ratio, from a random start. Each
// word is as likely as with random picks, and the picks are spread more evenly.
func (a *allocation) nextWord() core.Addr {
	words := max(a.size/wordSize, 1)
	a.position = (a.position + (int64(float64(words)/math.Phi) | 1)) % words
	offset := a.position * wordSize
	for _, n := range a.nurseries {
		if offset < int64(n.End-n.Start) {
			return n.Start.Add(offset)
		}
		offset -= int64(n.End - n.Start)
	}
	return 0
}

func (a *allocation) run(ctx context.Context) (err error) {
	a.r.events.Start(&a.r.mu, a.hit)
	defer a.r.events.Close()
	sample.RunPromptly(func() { err = a.roam(ctx) })
	return err
}

// roam moves the roaming probe until ctx is done.
func (a *allocation) roam(ctx context.Context) error {
	defer a.locked(func() { a.endEpoch(time.Now()) })
	var cost time.Duration // of setting a probe, which grows with threads and processors
	for ctx.Err() == nil {
		var word core.Addr
		var on, off time.Duration
		var err error
		a.locked(func() {
			if now := time.Now(); now.Sub(a.epochAt) >= epochLength {
				err = a.nextEpoch(now)
			}
			word = a.nextWord()
			on, off = a.plan(cost)
			a.watched, a.overdue = word, time.Now().Add(2*(on+cost))
		})
		began := time.Now()
		if err := errors.Join(err, a.roaming.Set(word)); err != nil {
			return fmt.Errorf("cannot move a watchpoint: %w", err)
		}
		cost = leastOf(cost, time.Since(began))
		if err := a.expose(on, off); err != nil {
			return fmt.Errorf("cannot clear a watchpoint: %w", err)
		}
	}
	return nil
}

// leastOf follows the least of some times, which shows their cost without the
// waits for a processor. It rises slowly if the cost does.
func leastOf(least, latest time.Duration) time.Duration {
	if least == 0 {
		return min(latest, 20*time.Microsecond)
	}
	return min(latest, least+least/8)
}

func (a *allocation) locked(f func()) {
	sample.Lock(&a.r.mu)
	defer a.r.mu.Unlock()
	a.r.target.Focus(nil)
	f()
}

// restFactor keeps the setting of probes to a small part of the time.
const restFactor = 25

// plan says how long the roaming probe is to be on, and then off. It aims at one
// hit for each setting, so it is off part of the time if the nurseries fill
// faster than samples are wanted.
func (a *allocation) plan(cost time.Duration) (on, off time.Duration) {
	const shortest = 100 * time.Microsecond
	period := max(a.r.period, restFactor*cost)
	cycle := epochLength
	if fills := a.rate / float64(max(a.size, 1)); fills > 1/epochLength.Seconds() {
		cycle = max(time.Duration(float64(time.Second)/fills), shortest)
	}
	// Switching off costs about as much as a hit, so a few more hits are cheaper.
	if cycle > period*4/5 {
		a.boost = 1
		return max(cycle, period), 0
	}
	a.boost = float64(period) / float64(cycle)
	off = period - cycle
	return cycle, off/2 + rand.N(off) // so as to keep step with no timer
}

// expose waits while the roaming probe is on, and then off.
func (a *allocation) expose(on, off time.Duration) error {
	a.wait(on)
	if off == 0 {
		return nil
	}
	err := a.roaming.Clear()
	sample.Sleep(off)
	return err
}

// wait lets the program run for d. The time that hits take from it is made up,
// or else words that are hit would be watched for less of its work than others.
func (a *allocation) wait(d time.Duration) {
	const rounds, negligible = 8, 20 * time.Microsecond
	a.stolen.Store(0)
	for i := 0; i < rounds && d > negligible; i++ {
		sample.Sleep(d)
		d = min(time.Duration(a.stolen.Swap(0)), epochLength)
	}
}

// readCounts adds what has been allocated since its last call.
func (a *allocation) readCounts() {
	if a.sampler() == nil {
		return
	}
	n := a.sampler().Allocated()
	for _, sum := range []*lang.Allocated{&a.epoch, &a.total} {
		sum.Young += n.Young
		sum.Direct += n.Direct
		sum.Survived += n.Survived
	}
}

// directBudget is how many large blocks are sampled in an epoch. All are, if there are fewer.
func (a *allocation) directBudget() int {
	return max(2, int(epochLength/a.r.period)/2)
}

func (a *allocation) nextEpoch(now time.Time) error {
	first, wasOff := a.epochAt.IsZero(), len(a.directHits) >= a.directBudget()
	_ = a.readNurseries() // while domains come and go, or the process ends, the last ones serve
	a.endEpoch(now)
	if (first || wasOff) && a.sampler() != nil {
		return a.direct.Set(a.sampler().Direct())
	}
	return nil
}

func (a *allocation) endEpoch(now time.Time) {
	const smoothing = 0.25
	a.readCounts()
	if !a.epochAt.IsZero() {
		a.rate += smoothing * (float64(a.epoch.Young)/now.Sub(a.epochAt).Seconds() - a.rate)
	}
	a.shareDirect(a.directHits, a.epoch.Direct, len(a.directHits) >= a.directBudget())
	a.epochAt, a.epoch, a.directHits = now, lang.Allocated{}, a.directHits[:0]
}
