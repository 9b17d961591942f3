package lang

import (
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
)

// ring returns the list of the numbers from 1 to last, whose last cdr is the pair of entry.
func ring(last, entry int) value.Value {
	return Pairs[int]{
		Split: func(n int) (car, cdr int, addr core.Addr, ok bool) {
			if n == last {
				return n, entry, core.Addr(n), true
			}
			return n, n + 1, core.Addr(n), true
		},
		IsNil:  func(int) bool { return false },
		Decode: func(n int) value.Value { return value.Integer(int64(n)) },
	}.List(1)
}

func TestCyclicLists(t *testing.T) {
	if got := ring(5, 3).String(); got != "(1 2 3 4 5 . <cycle 0x3>)" {
		t.Errorf("a short one is %s", got)
	}
	var long strings.Builder
	_, err := value.WriteText(t.Context(), &long, ring(5000, 1), value.Limits{}, 0)
	if err != nil || !strings.Contains(long.String(), " 5000 ") || !strings.Contains(long.String(), ". <cycle ") {
		t.Errorf("a long one has %d bytes, and the error %v", long.Len(), err)
	}
}
