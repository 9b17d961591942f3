package heap

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
)

const (
	// suspicious is the inverse of the share of the heap that makes an entry a suspect.
	suspicious = 12
	// leastLump is the size below which a lone block is no suspect, however small
	// the heap. Every program has a few, such as the buffers of its standard streams.
	leastLump = 128 << 10
)

// A Suspect is a place where memory piles up: the collection or the large
// block itself, rather than the records and references that lead to it.
type Suspect struct {
	Entry
	// Contents are the entries below it that hold most of its bytes, or that
	// point to a place in the source.
	Contents []Entry `json:"contents"`
	// Root names the holder that the shortest path to it starts at.
	Root string `json:"root"`
	// Remark says what is wrong with the collection, if anything is.
	Remark string `json:"remark,omitempty"`
}

// Suspects returns the places that hold a large share of the heap, largest first.
func (t *Tree) Suspects(ctx context.Context) ([]Suspect, error) {
	t.a.mu.Lock()
	defer t.a.mu.Unlock()
	suspects := []Suspect{}
	split, parts, pieces := t.cutCollections(ctx)
	for pending := slices.Concat(split, t.large(t.root)); len(pending) > 0; pending = pending[1:] {
		e := pending[0]
		isCut := slices.Contains(split, e)
		if !isCut && (parts[e.heaviest] < 0 || len(e.heads) == 1 && parts[e.heaviest] > 0) {
			continue
		}
		x, err := t.export(ctx, e)
		if err != nil {
			return nil, err
		}
		if isCut {
			x.Retained += parts[e.heaviest]
			x.Elements, err = t.countCut(ctx, e, x, pieces[e.heaviest])
			if err != nil {
				return nil, err
			}
		} else if inner := t.culprits(e, x); len(inner) > 0 {
			pending = append(pending, inner...)
			continue
		}
		if x.Count <= 1 && x.Elements == 0 && x.Retained < leastLump {
			continue
		}
		s, err := t.suspect(ctx, e, x, largestOf(append(pieces[e.heaviest], e)))
		if err != nil {
			return nil, err
		}
		suspects = append(suspects, s)
	}
	slices.SortStableFunc(suspects, func(a, b Suspect) int { return cmp.Compare(b.Retained, a.Retained) })
	return suspects, nil
}

func largestOf(entries []*entry) *entry {
	return slices.MaxFunc(entries, func(a, b *entry) int { return cmp.Compare(a.retained, b.retained) })
}

// suspect takes the contents from bulk, which is e or else the largest piece of it.
func (t *Tree) suspect(ctx context.Context, e *entry, x Entry, bulk *entry) (s Suspect, err error) {
	s.Entry = x
	if len(e.heads) > 0 {
		s.Root = t.names.trail(e.heaviest).holder
	}
	for up := e; up != nil && s.Holders == nil; up = up.parent {
		s.Holders = t.holderNames(up.owners)
	}
	isShallow := e.elements == x.Elements && e.levels < LongChain
	if narrator, ok := t.a.rt.(Narrator); ok && x.Count == 1 && x.Elements > 0 && !isShallow {
		s.Remark = narrator.Remark(x.Addr, t.names.trail(e.heaviest).typ)
	}
	if err := t.expand(ctx, bulk); err != nil {
		return s, err
	}
	s.Contents, err = t.contents(ctx, bulk)
	return s, err
}

// cutCollections returns the suspicious collections that do not retain all their cells, because a
// stack points to some of them. Pieces maps such a collection to those cells. Parts maps it to
// their bytes, and maps each of the cells to -1.
func (t *Tree) cutCollections(ctx context.Context) (collections []*entry, parts map[node]int64, pieces map[node][]*entry) {
	const detail = 1000
	pieces = map[node][]*entry{}
	for pending := slices.Clone(t.root.children); len(pending) > 0; pending = pending[1:] {
		switch e := pending[0]; {
		case e.retained*detail < t.root.retained:
		case len(e.heads) == 0 || t.a.isHolder(e.heaviest): // the stack may hold the collection too
			if t.expand(ctx, e) == nil {
				pending = append(pending, e.children...)
			}
		case t.isJoin(e.heaviest) && !t.a.isBuffer(e.heaviest):
			if whole := t.collectionOf(e.heaviest); whole != e.heaviest && (e.owners != 0 || t.isCursor(e.heaviest)) {
				pieces[whole] = append(pieces[whole], e)
			}
		}
	}
	parts = map[node]int64{}
	for _, v := range slices.Sorted(maps.Keys(pieces)) {
		var bytes int64
		for _, e := range pieces[v] {
			bytes += e.retained
		}
		whole := t.single(v)
		largest := largestOf(pieces[v])
		whole.parent, whole.depth, whole.owners, whole.index = largest.parent, largest.depth, largest.owners, largest.index // and so its ID
		if (whole.retained+bytes)*suspicious < t.root.retained {
			continue
		}
		collections, parts[v] = append(collections, whole), bytes
		for _, e := range pieces[v] {
			parts[e.heaviest] = -1
		}
	}
	return collections, parts, pieces
}

// countCut returns the elements of a cut collection. One that does not know its length has
// been counted only as far as it retains its cells.
func (t *Tree) countCut(ctx context.Context, whole *entry, x Entry, pieces []*entry) (int64, error) {
	if t.a.describe(whole.heaviest, t.names.trail(whole.heaviest).typ).Elements > 0 {
		return x.Elements, nil
	}
	for _, piece := range pieces {
		if err := t.expand(ctx, piece); err != nil {
			return 0, err
		}
		x.Elements += piece.elements
	}
	return x.Elements, nil
}

func (t *Tree) large(e *entry) []*entry {
	n := 0
	for n < len(e.children) && e.children[n].retained*suspicious >= t.root.retained {
		n++
	}
	return slices.Clone(e.children[:n])
}

// culprits returns the children that explain e's size better than e does.
func (t *Tree) culprits(e *entry, x Entry) []*entry {
	if x.plumbing && len(t.large(e)) > 0 {
		return t.large(e)
	}
	inner := slices.DeleteFunc(t.large(e), func(c *entry) bool {
		return x.Count > 0 && (len(c.heads) > 1 || t.a.isBuffer(c.heaviest))
	})
	var bytes int64
	for _, c := range inner {
		bytes += c.retained
	}
	collection := x.Count > 1 || x.Elements > 0
	if bytes*3 < e.retained*2 || collection && len(inner) > 2 {
		return nil
	}
	return inner
}

func (t *Tree) contents(ctx context.Context, e *entry) ([]Entry, error) {
	const looked, kept = 24, 4
	list, err := t.largest(ctx, e, looked, e.retained/25, func(x Entry) bool { return !x.wrapper })
	list = slices.DeleteFunc(list, func(x Entry) bool { return !x.code && x.Self*8 < e.retained })
	// A container says less than what fills it.
	telling := slices.DeleteFunc(slices.Clone(list), func(x Entry) bool {
		return !x.code && slices.ContainsFunc(list, func(y Entry) bool {
			return strings.HasPrefix(y.ID, x.ID+".") && y.Retained*2 > x.Retained
		})
	})
	return cut(telling, kept), err
}
