package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// A Size is a number of bytes, which may be typed as "512M" or "64GiB".
type Size int64

const sizeUnits = "KMGT"

// Type is part of [pflag.Value].
func (s *Size) Type() string { return "size" }

func (s *Size) String() string {
	n, unit := int64(*s), ""
	for i := 0; i < len(sizeUnits) && n > 0 && n%1024 == 0; i++ {
		n, unit = n/1024, sizeUnits[i:i+1]
	}
	return strconv.FormatInt(n, 10) + unit
}

// Set is part of [pflag.Value].
func (s *Size) Set(text string) error {
	text = strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(text), "B"), "I")
	scale := 1.0
	for i, unit := range sizeUnits {
		if number, ok := strings.CutSuffix(text, string(unit)); ok {
			text, scale = number, math.Pow(1024, float64(i+1))
			break
		}
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	n *= scale
	if err != nil || math.IsNaN(n) || n < 1 || n >= math.MaxInt64 {
		return errors.New("want a size such as 4096, 512M or 64G")
	}
	*s = Size(n)
	return nil
}
