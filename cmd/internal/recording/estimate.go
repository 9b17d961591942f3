package recording

import (
	"fmt"

	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// An estimate turns samples of allocation into bytes that add up to the runtime's own counts.
type estimate struct {
	total lang.Allocated
	// exposed is what the samples of the nurseries would add up to without their noise.
	exposed float64
	// Blocks are sampled by any of their words, or else by their headers alone.
	words, headers class

	follows, survivors int
	// owed counts direct bytes from while the breakpoint was off that no sample has
	// been given yet. It is negative after a count that was taken during a collection.
	owed int64
}

// A class is the sum of some samples' weights, and the variance of that sum.
type class struct{ sum, variance float64 }

// add gives a stack a sample of a nursery.
func (e *estimate) add(to *entry, weight float64, byHeader bool) {
	total, own := &e.words, &to.words
	if byHeader {
		total, own = &e.headers, &to.headers
	}
	*own += weight
	total.sum += weight
	total.variance += weight * weight
}

// shareDirect gives an epoch's large blocks their sizes. If the breakpoint was off
// for part of the epoch, they also share what else was counted in it.
func (e *estimate) shareDirect(hits []directHit, counted int64, thinned bool) {
	var seen, extra int64
	for _, h := range hits {
		seen += h.bytes
	}
	if thinned {
		e.owed += counted - seen
		extra = max(e.owed, 0)
		e.owed -= extra
	}
	for _, h := range hits {
		h.entry.direct += float64(h.bytes) * (1 + float64(extra)/float64(seen))
	}
}

// scale returns the function that turns a stack's weights into bytes allocated and survived.
//
// The samples miss the true total by some amount, which each class makes up in
// proportion to its variance. So a few heavy samples of large strings take
// nearly all of it, and leave the shares of the other blocks as they were measured.
// But samples that were lost, a fraction of those kept, may have been of any class.
func (e *estimate) scale(stacks *stackTable, lost float64) func(*weights) (allocated, survived int64) {
	var direct, survived float64
	for _, s := range stacks.entries {
		direct += s.direct
		survived += s.survived
	}
	missed := e.exposed - e.words.sum - e.headers.sum
	words, headers := e.words, e.headers
	// Samples are lost in bursts, and most of a burst comes from the breakpoint.
	// On a busy machine a hit also costs its thread more time than is made up.
	const leastDoubt, mostLost = 0.03, 0.05
	doubt := (leastDoubt + min(lost, mostLost)) * words.sum
	words.variance += doubt * doubt
	corrected := func(c class) float64 {
		return max(0, c.sum+missed*ratio(c.variance, words.variance+headers.variance))
	}
	young := ratio(float64(e.total.Young), corrected(words)+corrected(headers))
	perWord := young * ratio(corrected(words), words.sum)
	perHeader := young * ratio(corrected(headers), headers.sum)
	perDirect := min(1, ratio(float64(max(e.total.Direct, 0)), direct))
	perSurvivor := ratio(float64(e.total.Survived), survived)
	return func(w *weights) (int64, int64) {
		return int64(w.words*perWord + w.headers*perHeader + w.direct*perDirect), int64(w.survived * perSurvivor)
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
	if e.total.Survived > 0 && e.survivors < few {
		p.Notes = append(p.Notes, fmt.Sprintf("the sites of what survived are rough: they rest on %d of %s followed",
			e.survivors, value.Plural(e.follows, "block")))
	}
}
