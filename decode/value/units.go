package value

import (
	"fmt"
	"strconv"
)

// Bytes returns a size for a person to read: "512 B", "1.5 MB". A kB is 1000 bytes.
func Bytes(n int64) string {
	size := float64(n)
	if n > -1000 && n < 1000 {
		return fmt.Sprintf("%d B", n)
	}
	prefixes := "kMGTPE"
	for size /= 1000; size >= 999.95 || size <= -999.95; size /= 1000 {
		prefixes = prefixes[1:]
	}
	return fmt.Sprintf("%.1f %cB", size, prefixes[0])
}

// Count returns a number for a person to read: "1,250,000".
func Count[N int | int64](n N) string {
	s := strconv.FormatInt(int64(n), 10)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Plural returns a count with its noun, which takes an s: "1 block", "2,048 blocks".
func Plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}
