package recording

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// An estimate turns samples of allocation into bytes that add up to the runtime's own counts.
type estimate struct {
	total lang.Allocated
	// sampled sums the weights of the nurseries' samples, and counted their censuses.
	sampled, counted classes

	opaqueSamples, follows, survivors int
	// owed counts direct bytes from while the breakpoint was off that no sample has
	// been given yet. It is negative after a count that was taken during a collection.
	owed int64
	// unread counts those of the last epoch that had no sample, though the breakpoint was
	// on. Their samples may only have been waiting to be read.
	unread int64
}

// classes divides young bytes between opaque blocks and the others.
type classes struct{ opaque, other float64 }

// add gives a stack a sample of a nursery.
func (e *estimate) add(to *entry, weight float64, opaque bool) {
	if opaque {
		to.young.opaque += weight
		e.sampled.opaque += weight
		e.opaqueSamples++
		return
	}
	to.young.other += weight
	e.sampled.other += weight
}

func (e *estimate) addCensus(c lang.Census, weight float64) {
	e.counted.opaque += weight * float64(c.Opaque)
	e.counted.other += weight * float64(c.Other)
}

// shareDirect gives an epoch's large blocks their sizes. If the breakpoint was off
// for part of the epoch, they also share what else was counted in it.
func (e *estimate) shareDirect(hits []directHit, counted int64, thinned bool) {
	seen, extra := bytesOf(hits), int64(0)
	if thinned {
		e.owed += e.unread + counted - seen
		extra = max(e.owed, 0)
		e.owed, e.unread = e.owed-extra, 0
	} else {
		e.unread = counted - seen
	}
	// A late sample may have the callers of a later call, so it stands for no other block if one on time can.
	onTime := slices.DeleteFunc(slices.Clone(hits), func(h directHit) bool { return h.entry.late })
	if len(onTime) == 0 {
		onTime = hits
	}
	for _, h := range hits {
		h.entry.direct += float64(h.bytes)
	}
	for _, h := range onTime {
		h.entry.direct += float64(extra) * float64(h.bytes) / float64(bytesOf(onTime))
	}
}

func bytesOf(hits []directHit) (sum int64) {
	for _, h := range hits {
		sum += h.bytes
	}
	return sum
}

// scale returns the function that turns a stack's weights into bytes allocated and survived.
//
// Opaque blocks give few samples, each of them heavy. So the censuses, which meet
// many more, say how many bytes each class has, and the samples only share those out.
func (e *estimate) scale(stacks *stackTable) func(*weights) (allocated, survived int64) {
	var direct, survived float64
	for _, s := range stacks.entries {
		direct += s.direct
		survived += s.survived
	}
	shares := cmp.Or(e.counted, e.sampled)
	young := ratio(float64(e.total.Young), shares.opaque+shares.other)
	perOpaque := young * ratio(shares.opaque, e.sampled.opaque)
	perOther := young * ratio(shares.other, e.sampled.other)
	perDirect := min(1, ratio(float64(max(e.total.Direct, 0)), direct))
	perSurvivor := ratio(float64(e.total.Survived), survived)
	return func(w *weights) (int64, int64) {
		return int64(w.young.opaque*perOpaque + w.young.other*perOther + w.direct*perDirect), int64(w.survived * perSurvivor)
	}
}

func ratio(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return a / b
}

// finish adds what was counted but never sampled, and says how far to trust the rest.
func (e *estimate) finish(p *Profile) {
	const few, negligible = 100, 200
	all := e.total.Young + max(e.total.Direct, 0)
	unseen := Stack{Frames: []*Frame{{Function: unseenMarker, Kind: Marker}}, Value: all, Survived: e.total.Survived}
	for _, s := range p.Stacks {
		unseen.Value -= s.Value
		unseen.Survived -= s.Survived
	}
	if e.survivors > 0 { // the rest is rounding
		unseen.Survived = 0
	}
	if unseen.Value > all/negligible || unseen.Survived > 0 {
		unseen.Value = max(unseen.Value, 0)
		p.Stacks = append(p.Stacks, unseen)
	}
	if all > 0 && p.Samples < few {
		p.Notes = append(p.Notes, "these shares are rough: there is about one sample each time the minor heap fills, so record for longer")
	}
	opaque := ratio(e.counted.opaque, e.counted.opaque+e.counted.other) * ratio(float64(e.total.Young), float64(all))
	if opaque > 0.05 && e.opaqueSamples < few/4 {
		p.Notes = append(p.Notes, fmt.Sprintf("strings are %.0f%% of the bytes, but their sites rest on %s; record for longer, or raise --rate",
			100*opaque, value.Plural(e.opaqueSamples, "sample")))
	}
	if e.total.Survived > 0 && e.survivors < few {
		p.Notes = append(p.Notes, fmt.Sprintf("the sites of what survived are rough: they rest on %d of %s followed; record for longer, or raise --rate",
			e.survivors, value.Plural(e.follows, "block")))
	}
}
