package value_test

import (
	"errors"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/value"
)

type fullWriter struct{}

var errFull = errors.New("full")

func (fullWriter) Write([]byte) (int, error) { return 0, errFull }

func TestExportStreams(t *testing.T) {
	decoded := 0
	endless := value.Value{Form: value.SequenceForm}.Indexed(value.List, math.MaxInt, func(i int) value.Child {
		decoded++
		return value.Child{Value: value.Integer(int64(i))}
	})
	if _, err := value.Export(t.Context(), fullWriter{}, endless); !errors.Is(err, errFull) || decoded > 10_000 {
		t.Errorf("%d elements were decoded before the first write failed: %v", decoded, err)
	}
}

func TestExportDoesNotRecurse(t *testing.T) {
	const depth = 200_000
	var nested func(n int) value.Value
	nested = func(n int) value.Value {
		if n == 0 {
			return value.BigInteger(new(big.Int).Lsh(big.NewInt(-1), 70))
		}
		return value.Value{Form: value.TupleForm}.Indexed(value.Tuple, 1, func(int) value.Child { return value.Child{Value: nested(n - 1)} })
	}
	var out strings.Builder
	want := strings.Repeat("[", depth) + "-1180591620717411303424" + strings.Repeat("]", depth) + "\n"
	if _, err := value.Export(t.Context(), &out, nested(depth)); err != nil || out.String() != want {
		t.Errorf("got %d bytes, want %d: %v", out.Len(), len(want), err)
	}
}
