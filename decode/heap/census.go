package heap

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// Totals measures a set of blocks.
type Totals struct {
	// Blocks and Bytes count what lies in the heap.
	Blocks, Bytes int64
	// StaticBlocks and StaticBytes count static data, which those leave out.
	StaticBlocks, StaticBytes int64
	// ExternalBytes counts the buffers that the blocks keep outside the heap,
	// and External groups them by name.
	ExternalBytes int64
	External      []Group
	// Conservative says that some of those were found by taking every word of C's that looks like a pointer for one.
	Conservative bool
	// Missing says why the figures may be too low. It is empty if they are exact.
	Missing []string
}

// A Group is a number of like blocks.
type Group struct {
	Name   string `json:"name"`
	Blocks int64  `json:"blocks"`
	Bytes  int64  `json:"bytes"`
}

// A tally counts blocks. It remembers the lowest address as an example, which
// is the same whichever goroutine saw what.
type tally struct {
	blocks, bytes int64
	example       core.Addr
}

func (t *tally) add(o tally) {
	if o.example-1 < t.example-1 { // zero, for none, wraps round to the top
		t.example = o.example
	}
	t.blocks += o.blocks
	t.bytes += o.bytes
}

func (t *tally) note(a core.Addr) { t.add(tally{1, 0, a}) }

// A census is what marking learns on the way.
type census struct {
	shapes                  *[1 << 16]tally
	static, damaged, strays tally
	claims                  []Claim
	handles                 []core.Addr // blocks that are handles or have a buffer
	metHandle               bool
	pointers                []int // by section of the mark bitmap, how many its blocks hold
}

func newCensus(sections int) census {
	return census{shapes: new([1 << 16]tally), pointers: make([]int, sections)}
}

func (c *census) count(b *Block) {
	switch {
	case b.Damaged:
		c.damaged.note(b.Addr)
	case b.Size == 0:
	case b.Static:
		c.static.add(tally{1, b.Size, b.Addr})
	default:
		c.shapes[b.Shape].add(tally{1, b.Size, b.Addr})
	}
	if b.Buffer != nil {
		c.claims = append(c.claims, Claim{b.Addr, b.Buffer})
	}
	if b.Buffer != nil || b.Handle {
		c.handles = append(c.handles, b.Addr)
		c.metHandle = c.metHandle || b.Handle
	}
}

// census sums what the markers found. Its claims are in order of buffer, the
// best first.
func (m *marking) census() census {
	c := m.markers[0].census
	for _, w := range m.markers[1:] {
		for shape := range w.shapes {
			if t := w.shapes[shape]; t.blocks > 0 {
				c.shapes[shape].add(t)
			}
		}
		for i, n := range w.pointers {
			c.pointers[i] += n
		}
		c.static.add(w.static)
		c.damaged.add(w.damaged)
		c.strays.add(w.strays)
		c.claims = append(c.claims, w.claims...)
		c.handles = append(c.handles, w.handles...)
		c.metHandle = c.metHandle || w.metHandle
	}
	sortClaims(c.claims)
	return c
}

func (c *census) totals(mem Memory) Totals {
	t := Totals{StaticBlocks: c.static.blocks, StaticBytes: c.static.bytes, Missing: slices.Clone(mem.Missing)}
	for i := range c.shapes {
		t.Blocks += c.shapes[i].blocks
		t.Bytes += c.shapes[i].bytes
	}
	t.countBuffers(buffersOf(c.claims))
	advice := "; run verify"
	switch {
	case mem.Filling:
		advice = "; C code may have been filling in a block"
	case mem.Collecting || len(mem.Missing) > 0:
		advice = "" // a healthy heap would look the same
	}
	if d := c.damaged; d.blocks > 0 {
		t.Missing = append(t.Missing, fmt.Sprintf("pointers lead to damaged blocks (%d, the first at %v)%s", d.blocks, d.example, advice))
	}
	if s := c.strays; s.blocks > 0 && mem.Closed {
		t.Missing = append(t.Missing, fmt.Sprintf("pointers lead out of the known heap (%d, the first to %v)%s", s.blocks, s.example, advice))
	}
	return t
}

// A groupSet sums tallies by name.
type groupSet map[string]tally

func (s groupSet) add(name string, t tally) {
	t.add(s[name])
	s[name] = t
}

// sorted returns the groups, largest first.
func (s groupSet) sorted() []Group {
	groups := make([]Group, 0, len(s))
	for name, t := range s {
		groups = append(groups, Group{name, t.blocks, t.bytes})
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name))
	})
	return groups
}
