package heap

import (
	"slices"
	"unsafe"

	"github.com/camlscope/camlscope/decode/internal/prefetch"
	"github.com/camlscope/camlscope/internal/arena"
)

// lists holds many lists of numbers in two flat arrays.
//
// They are built in two passes over the same items: count each, allocate, and add each.
type lists struct {
	start []uint32
	items []node
}

// newLists returns n lists that are ready for counting.
func newLists(store *arena.Store, n int) lists { return lists{start: arena.Make[uint32](store, n+2)} }

func (l *lists) count(batch []arc) {
	for _, x := range batch {
		l.start[x.list+2]++
	}
}

func (l *lists) allocate(store *arena.Store) {
	var sum uint32
	for i, count := range l.start {
		sum += count
		l.start[i] = sum
	}
	l.items = arena.Make[node](store, int(sum))
}

// add places a batch of items. It moves each list's start up, so that it ends as that of the
// next list, which is where it belongs. Storing the items in a loop of their own lets the cache misses overlap.
func (l *lists) add(batch []arc) {
	var at [batchSize]uint32
	for chunk := range slices.Chunk(batch, batchSize) {
		for i, x := range chunk {
			at[i] = l.start[x.list+1]
			l.start[x.list+1]++
		}
		for i, x := range chunk {
			l.items[at[i]] = x.item
		}
	}
}

func (l *lists) of(list uint32) []node { return l.items[l.start[list]:l.start[list+1]] }

func (l *lists) free(store *arena.Store) {
	arena.Free(store, l.start, l.items)
	*l = lists{}
}

// An arc is an item and the list that it is for.
type arc struct{ list, item uint32 }

// listsOf sorts arcs into n lists.
func listsOf(store *arena.Store, n int, arcs []arc) lists {
	l := newLists(store, n)
	l.count(arcs)
	l.allocate(store)
	l.add(arcs)
	return l
}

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
func fetchItems[T any](l *lists, queue []node, array []T) {
	l.fetchAhead(queue)
	if len(queue) > lookahead {
		if items := l.of(queue[lookahead/4]); len(items) > 0 {
			prefetch.Words(unsafe.Pointer(&array[items[0]]), unsafe.Pointer(&array[items[len(items)-1]]))
		}
	}
}
