package heap

import "context"

// InGroup returns a test for the blocks that [Analysis.Groups] counts under a name.
func (a *Analysis) InGroup(ctx context.Context, by, name string) (func(*Block) bool, error) {
	members := map[uint64]bool{}
	if by == "kind" || by == "shape" {
		for shape := range a.shapes {
			if t := a.shapes[shape]; t.blocks > 0 {
				d := a.rt.Describe(t.example, 0)
				members[uint64(shape)] = by == "kind" && d.Kind == name || by == "shape" && d.Shape == name
			}
		}
		return func(b *Block) bool { return !b.Static && members[uint64(b.Shape)] }, nil
	}
	g, counters, err := a.countKeys(ctx, by)
	for i := range counters {
		for key, t := range counters[i].all {
			members[key] = g.Name(key, t.example) == name
		}
	}
	return func(b *Block) bool {
		key, ok := g.Key(b)
		return ok && !b.Static && members[key]
	}, err
}
