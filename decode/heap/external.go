package heap

import (
	"cmp"
	"context"
	"slices"
)

// FindExternal returns the memory outside the heap that [Totals.External] counts under a
// name, listing the largest up to limit, or all if that is zero. A match has the address
// of the block that holds it, or its own if no block does.
func (a *Analysis) FindExternal(ctx context.Context, name string, limit int) (Matches, error) {
	found := Matches{List: []Match{}}
	var buffers []Claim
	for _, b := range a.buffers {
		if b.Name == name {
			buffers = append(buffers, b)
			found.Blocks++
			found.Bytes += b.Bytes
		}
	}
	slices.SortStableFunc(buffers, func(x, y Claim) int { return cmp.Compare(y.Bytes, x.Bytes) })
	a.mu.Lock()
	defer a.mu.Unlock()
	l, err := a.linked(ctx)
	if err != nil {
		return found, err
	}
	for _, b := range cut(buffers, limit) {
		m := Match{Addr: b.Holder, Bytes: b.Bytes, Name: name}
		v, isHeld := a.node(b.Holder)
		if !isHeld {
			m.Addr = b.Addr
			v, _ = a.bufferNode(b.Addr)
		}
		m.Path = l.names.trail(v).String()
		found.List = append(found.List, m)
	}
	return found, ctx.Err()
}
