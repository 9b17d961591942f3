package stack

import "slices"

// Deadlocks returns the cycles among waiting threads, as lists of IDs: each
// thread waits for the next, and the last for the first. A cycle starts at its
// lowest ID.
func Deadlocks(threads []Thread) [][]int {
	waitsFor := map[int]int{}
	for _, t := range threads {
		if t.Wait != nil && t.Wait.Thread != 0 {
			waitsFor[t.ID] = t.Wait.Thread
		}
	}
	var cycles [][]int
	for _, t := range threads {
		// A thread waits for at most one other, so each edge is followed once and dropped.
		var path []int
		id := t.ID
		for next, ok := waitsFor[id]; ok; next, ok = waitsFor[id] {
			delete(waitsFor, id)
			path, id = append(path, id), next
		}
		if start := slices.Index(path, id); start >= 0 {
			cycle := path[start:]
			low := slices.Index(cycle, slices.Min(cycle))
			cycles = append(cycles, slices.Concat(cycle[low:], cycle[:low]))
		}
	}
	return cycles
}
