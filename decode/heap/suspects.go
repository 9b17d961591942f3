package heap

import (
	"cmp"
	"context"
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
}

// Suspects returns the places that hold a large share of the heap, largest first.
func (t *Tree) Suspects(ctx context.Context) ([]Suspect, error) {
	t.a.mu.Lock()
	defer t.a.mu.Unlock()
	suspects := []Suspect{}
	for pending := t.large(t.root); len(pending) > 0; pending = pending[1:] {
		e := pending[0]
		x, err := t.export(ctx, e)
		if err != nil {
			return nil, err
		}
		if inner := t.culprits(e, x); len(inner) > 0 {
			pending = append(pending, inner...)
			continue
		}
		if x.Count <= 1 && x.Elements == 0 && e.retained < leastLump {
			continue
		}
		s := Suspect{Entry: x}
		for up := e; up != nil && s.Holders == nil; up = up.parent {
			s.Holders = t.holderNames(up.owners)
		}
		if s.Contents, err = t.contents(ctx, e); err != nil {
			return nil, err
		}
		suspects = append(suspects, s)
	}
	slices.SortStableFunc(suspects, func(a, b Suspect) int { return cmp.Compare(b.Retained, a.Retained) })
	return suspects, nil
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
	inner := slices.DeleteFunc(t.large(e), func(c *entry) bool {
		return x.Count > 0 && (c.heads.len > 1 || t.a.isBuffer(c.heaviest))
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
