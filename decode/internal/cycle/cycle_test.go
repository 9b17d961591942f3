package cycle

import "testing"

func TestEveryShortLasso(t *testing.T) {
	for cells := 1; cells < 70; cells++ {
		for entry := range cells {
			next := func(i int) int {
				if i == cells-1 {
					return entry
				}
				return i + 1
			}
			var c Check[int]
			passed := 0
			for i := 0; passed <= 3*cells && !c.Repeats(i); i = next(i) {
				passed++
			}
			if passed < cells || passed > 3*cells {
				t.Fatalf("%d cells that return to %d: the walk passed %d", cells, entry, passed)
			}
			if gotEntry, gotCells := c.Entry(0, next); gotEntry != entry || gotCells != cells {
				t.Fatalf("%d cells that return to %d: got %d and %d", cells, entry, gotCells, gotEntry)
			}
		}
	}
}
