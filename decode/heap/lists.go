package heap

import (
	"unsafe"

	"github.com/camlscope/camlscope/decode/internal/prefetch"
)

// lists holds many lists of nodes in flat arrays.
type lists struct {
	start []uint32
	items []node
	slots []slot // for each item, if they were asked for
}

// A listItem is an item and the list that it is for.
type listItem struct {
	list uint32
	item node
	slot slot
}

// A listBuilder takes items in batches, so that their cache misses overlap.
type listBuilder struct {
	lists
	batch []listItem
}

// buildLists returns n lists, with their items in the order in which each adds
// them. It is called twice: to count them, and to place them.
func buildLists(n int, withSlots bool, each func(*listBuilder)) lists {
	b := listBuilder{lists{start: newArray[uint32](n + 2)}, make([]listItem, 0, batchSize)}
	each(&b)
	b.flush()
	var sum uint32
	for i, count := range b.start {
		sum += count
		b.start[i] = sum
	}
	b.items = newArray[node](int(sum))
	if withSlots {
		b.slots = newArray[slot](int(sum))
	}
	each(&b)
	b.flush()
	return b.lists
}

func (b *listBuilder) add(list uint32, item node, at slot) {
	if b.batch = append(b.batch, listItem{list, item, at}); len(b.batch) == batchSize {
		b.flush()
	}
}

func (b *listBuilder) flush() {
	batch := b.batch
	b.batch = batch[:0]
	if b.items == nil {
		for _, x := range batch {
			b.start[x.list+2]++
		}
		return
	}
	// Placing moves each start up to that of the next list, which is where it belongs.
	var at [batchSize]uint32
	for i, x := range batch {
		at[i] = b.start[x.list+1]
		b.start[x.list+1]++
	}
	for i, x := range batch {
		b.items[at[i]] = x.item
		if b.slots != nil {
			b.slots[at[i]] = x.slot
		}
	}
}

func (l *lists) of(list uint32) []node { return l.items[l.start[list]:l.start[list+1]] }

// fetchAhead prefetches, in two steps, the lists of nodes that wait in a queue.
func (l *lists) fetchAhead(queue []node) {
	if len(queue) > lookahead {
		if i := l.start[queue[lookahead/2]]; int(i) < len(l.items) {
			prefetch.Words(unsafe.Pointer(&l.start[queue[lookahead]]), unsafe.Pointer(&l.items[i]))
		}
	}
}

// fetchItems is fetchAhead with a third step, for what an array has on the
// items: the first and the last, which most often is all of them.
func fetchItems[T scalar](l *lists, queue []node, array []T) {
	if l.fetchAhead(queue); len(queue) > lookahead {
		if items := l.of(queue[lookahead/4]); len(items) > 0 {
			prefetch.Words(unsafe.Pointer(&array[items[0]]), unsafe.Pointer(&array[items[len(items)-1]]))
		}
	}
}
