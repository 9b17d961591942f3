package recording

import (
	"time"

	"github.com/camlscope/camlscope/core/sample"
	"github.com/camlscope/camlscope/decode/lang"
)

// trapTime is about what a hit costs its thread outside the age of its sample.
const trapTime = 20 * time.Microsecond

// hit handles a sample from any of the probes.
func (a *allocation) hit(s *sample.Sample) bool {
	a.r.target.Focus(s)
	switch {
	case a.sampler() == nil:
	case s.Probe == a.roaming && s.Addr == a.watched && time.Since(a.overdue) > s.Age():
		_ = a.roaming.Clear() // further hits would only cost time
		return true
	case s.Probe == a.roaming:
		a.hitRoaming(s)
	case s.Probe == a.follower:
		a.hitFollower(s)
	default:
		a.hitDirect(s)
		return true
	}
	if !s.Late() {
		stolen := s.Age() + trapTime
		a.stolen.Add(int64(stolen))
		a.overdue = a.overdue.Add(stolen)
	}
	return true
}

// record counts s, with innermost for its first frame unless that is zero.
func (a *allocation) record(s *sample.Sample, innermost lang.Site) *entry {
	a.r.target.Focus(s)
	a.r.walk(s)
	if innermost != (lang.Site{}) && len(a.r.stack.Sites) > 0 {
		a.r.stack.Sites[0] = innermost
	}
	t := a.r.thread(s.Thread.ID)
	a.r.enter(s, t)
	a.r.count(t)
	return t.last
}

func (a *allocation) hitRoaming(s *sample.Sample) {
	block, ok := a.sampler().Initialised(s.Thread, s.Addr)
	if !ok {
		if s.Late() && a.r.target.ReadBeyondSample() { // the evidence has been overwritten
			a.r.counts.Lost++
		}
		return
	}
	hit := write{s.Addr, a.sampler().Cycle(s.Addr)}
	if hit == a.lastHit && !s.Late() {
		return // a second write to the newest block
	}
	a.lastHit = hit
	e := a.record(s, block.Site)
	weight := a.boost * float64(a.size*block.Words)
	a.add(e, weight, block.Opaque)
	if s.Late() {
		return // the nursery may hold other blocks by now
	}
	// A census is weighed as it measures its own length: an opaque block is one word.
	switch {
	case !block.Opaque:
		a.addCensus(a.sampler().Census(s.Addr, block), weight)
	case s.Addr == block.Header:
		a.addCensus(a.sampler().Census(s.Addr, block), weight/float64(block.Words))
	}
	a.follow(trackedBlock{write{block.Header, hit.cycle}, e, weight})
}

// follow starts to follow a block, unless the fate of the last one is still open.
// If its nursery has been emptied with no word from the collector, that one died.
func (a *allocation) follow(block trackedBlock) {
	now := time.Now()
	if last := a.followed; now.Before(a.followAt) || last.entry != nil && a.sampler().Cycle(last.addr) == last.cycle {
		return
	}
	a.followed = block
	_ = a.follower.Set(block.addr) // if it can fail, so does the roaming probe, which reports that
	a.followCost = leastOf(a.followCost, time.Since(now))
	a.followAt = now.Add(max(restFactor*a.followCost, a.r.period*3/2)) // following doubles the cost of a sample
	a.follows++
}

func (a *allocation) hitFollower(s *sample.Sample) {
	block := a.followed
	if block.entry == nil || block.addr != s.Addr {
		return
	}
	if a.isMover(s) {
		block.entry.survived += block.weight
		a.survivors++
	} else if !s.Late() && a.sampler().Cycle(s.Addr) == block.cycle {
		return // the program changed the header, as forcing a lazy value does
	}
	a.followed.entry = nil
	_ = a.follower.Clear() // a further hit would be ignored
}

// isMover reports whether the instruction that s stopped after is the collector's.
func (a *allocation) isMover(s *sample.Sample) bool {
	mover, known := a.movers[s.Thread.Regs.PC]
	if known {
		return mover
	}
	a.r.walk(s)
	for _, site := range a.r.stack.Sites {
		info := a.sampler().Describe(site)
		mover = info.Collector != ""
		if mover || len(info.Frames) > 0 && kindOf(info, 0) != Native {
			break
		}
	}
	a.movers[s.Thread.Regs.PC] = mover
	return mover
}

func (a *allocation) hitDirect(s *sample.Sample) {
	if len(a.directHits) >= a.directBudget() {
		return // it came before the breakpoint was cleared, and the earlier ones stand for it
	}
	bytes := a.sampler().DirectBytes(s.Thread)
	a.directHits = append(a.directHits, directHit{a.record(s, lang.Site{}), bytes})
	if len(a.directHits) >= a.directBudget() {
		_ = a.direct.Clear() // further hits would only cost time
	}
}
