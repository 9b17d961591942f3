package cstruct

import (
	"cmp"
	"fmt"
	"slices"
)

// searchSteps bounds the work of one search for the best order.
const searchSteps = 1 << 20

// Reorder returns the struct with its members in the order that makes it
// smallest, or t itself if no order improves on it. A flexible array stays last.
//
// The result is proven to be the smallest, except that proven is false for a
// struct with so many different bit-fields or over-aligned members that the
// search had to leave some orders out.
func (t *Type) Reorder() (best *Type, proven bool, err error) {
	if t.Kind != Struct {
		return t, true, nil
	}
	if why := t.record.unordered; why != "" {
		return nil, false, fmt.Errorf("cannot reorder %s: %s", t.Name, why)
	}
	var movable, last []Member
	for i, f := range t.Fields {
		if f.Type.variable || i == len(t.Fields)-1 && f.Type.Kind == Array && f.Type.Len <= 1 && f.Type.Size == 0 {
			last = append(last, f.Member)
		} else {
			movable = append(movable, f.Member)
		}
	}
	best, proven, err = t.record.smallest(movable, last)
	if err != nil || best.Size >= t.Size {
		return t, proven, err
	}
	if t.alias != nil {
		best = best.named(t.Name)
		best.Align = t.Align
	}
	return best, proven, nil
}

// smallest first tries what people expect, falling alignment, which leaves no
// hole when every size is a multiple of its alignment. Otherwise it searches.
func (r *record) smallest(movable, last []Member) (t *Type, proven bool, err error) {
	slices.SortStableFunc(movable, func(a, b Member) int {
		return cmp.Compare(r.place(b, 0).Align, r.place(a, 0).Align)
	})
	sorted, err := r.layOut(slices.Concat(movable, last))
	if err != nil {
		return nil, false, err
	}
	var bits int64
	for _, f := range sorted.Fields {
		bits += f.width()
	}
	floor := alignUp(bits, 8*sorted.Align) / 8
	if sorted.Size <= floor {
		return sorted, true, nil
	}
	order, exhaustive := r.search(r.classes(movable))
	found, err := r.layOut(append(order, last...))
	if err != nil || found.Size >= sorted.Size {
		found = sorted
	}
	return found, exhaustive || found.Size == floor, nil
}

// classes groups the members that are placed alike, and so are interchangeable.
func (r *record) classes(members []Member) [][]Member {
	type shape struct {
		size, align, bits, alignAs int64
		bitField, packed           bool
	}
	var classes [][]Member
	index := map[shape]int{}
	for _, m := range members {
		s := shape{m.Type.Size, m.Type.Align, m.Bits, m.AlignAs, m.BitField, m.Packed}
		if _, ok := index[s]; !ok {
			index[s], classes = len(classes), append(classes, nil)
		}
		classes[index[s]] = append(classes[index[s]], m)
	}
	return classes
}

// A prefix is the start of an order.
type prefix struct {
	before     *prefix
	class      int   // of the member that it adds
	end, waste int64 // in bits
	set        uint64
	used       []int32 // how many of each class it holds; filled only if it is kept
}

// search grows orders one member at a time. A member that starts earlier never
// ends later, so of the orders of one set of members only the shortest matters.
// Where there are too many sets, it keeps those that waste least.
func (r *record) search(classes [][]Member) (order []Member, exhaustive bool) {
	total := 0
	for _, class := range classes {
		total += len(class)
	}
	width := max(1, searchSteps/max(1, total*len(classes)))
	layer := []*prefix{{used: make([]int32, len(classes))}}
	exhaustive = true
	for range total {
		layer = r.extend(layer, classes)
		if len(layer) > width {
			slices.SortStableFunc(layer, func(a, b *prefix) int { return cmp.Compare(a.waste, b.waste) })
			layer, exhaustive = slices.Clone(layer[:width]), false
		}
		for _, p := range layer {
			p.used = slices.Clone(p.before.used)
			p.used[p.class]++
		}
		for _, p := range layer {
			p.before.used = nil
		}
	}
	for p, left := layer[0], layer[0].used; p.before != nil; p = p.before {
		left[p.class]--
		order = append(order, classes[p.class][left[p.class]])
	}
	slices.Reverse(order)
	return order, exhaustive
}

// extend adds one member to each prefix in every way, and keeps the shortest of each set.
func (r *record) extend(layer []*prefix, classes [][]Member) []*prefix {
	var next []*prefix
	index := map[uint64]int{}
	for _, p := range layer {
		// A set is a number with one digit for each class. It wraps only when
		// there are far more sets than a search that claims proof could visit.
		digit := uint64(1)
		for c, class := range classes {
			if int(p.used[c]) < len(class) {
				start := r.place(class[0], p.end).BitOffset
				q := prefix{before: p, class: c, end: start + class[0].width(), waste: p.waste + start - p.end, set: p.set + digit}
				if i, seen := index[q.set]; !seen {
					index[q.set], next = len(next), append(next, new(q))
				} else if q.end < next[i].end {
					*next[i] = q
				}
			}
			digit *= uint64(len(class)+1) | 1
		}
	}
	return next
}
