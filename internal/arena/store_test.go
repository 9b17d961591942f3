package arena

import (
	"testing"

	"github.com/camlscope/camlscope/internal/mapped"
)

func TestGrowKeepsContents(t *testing.T) {
	// With the second budget the array starts in memory, and ends in a file.
	for _, room := range []int64{1 << 30, 5 << 20, 0} {
		s := NewStore(0)
		s.room = room
		var a []uint32
		err := mapped.Catch(func() error {
			for i := range uint32(3 << 20) {
				a = append(Grow(s, a, 1), i)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		for i, x := range a {
			if x != uint32(i) {
				t.Fatalf("with room for %d bytes, element %d is %d", room, i, x)
			}
		}
		Free(s, a)
		if s.room != room || len(s.mapped) > 0 {
			t.Errorf("of room for %d bytes, %d came back, and %d arrays are left", room, s.room, len(s.mapped))
		}
	}
}
