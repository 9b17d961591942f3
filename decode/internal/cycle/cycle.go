// Package cycle notices that a walk along links has come round, in constant memory.
package cycle

// A Check watches one walk, by Brent's method: a cycle must come back to a mark
// that moves at each power of two. The walk may go round up to three times before that.
// The zero value is ready.
type Check[T comparable] struct {
	mark            T
	steps, markedAt int
}

// Repeats takes the next cell of the walk, and reports whether it is known to have been passed before.
func (c *Check[T]) Repeats(cell T) bool {
	if cell == c.mark && c.steps > 0 {
		return true
	}
	c.steps++
	if c.steps&(c.steps-1) == 0 {
		c.mark, c.markedAt = cell, c.steps
	}
	return false
}

// Entry is for a walk that has repeated. It returns the first cell of the cycle, and
// the number of different cells. Two walks that are one cycle apart meet at that cell.
func (c *Check[T]) Entry(first T, next func(T) T) (entry T, cells int) {
	ahead := first
	for ; cells <= c.steps-c.markedAt; cells++ {
		ahead = next(ahead)
	}
	for ; first != ahead; cells++ {
		first, ahead = next(first), next(ahead)
	}
	return first, cells
}
