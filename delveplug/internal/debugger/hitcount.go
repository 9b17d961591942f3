package debugger

import (
	"fmt"
	"strconv"
	"strings"
)

// parseHitCount reads a condition on the count of hits, as Delve writes it: a
// number, which may follow ==, !=, <, <=, >, >= or %.
func parseHitCount(text string) (func(hits uint64) bool, error) {
	digits := strings.TrimLeft(text, "=!<>% ")
	op := strings.TrimSpace(strings.TrimSuffix(text, digits))
	n, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 64)
	test := map[string]func(uint64) bool{
		"":   func(hits uint64) bool { return hits == n },
		"==": func(hits uint64) bool { return hits == n },
		"!=": func(hits uint64) bool { return hits != n },
		"<":  func(hits uint64) bool { return hits < n },
		"<=": func(hits uint64) bool { return hits <= n },
		">":  func(hits uint64) bool { return hits > n },
		">=": func(hits uint64) bool { return hits >= n },
		"%":  func(hits uint64) bool { return hits%n == 0 },
	}[op]
	if err != nil || test == nil || op == "%" && n == 0 {
		return nil, fmt.Errorf("%q is no hit count; write 3, > 3 or %% 3", text)
	}
	return test, nil
}
