package query

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// Suggest returns a question such as "; did you mean A or B?" about the
// candidates that are nearest to a name that was not found, or "" if none is near.
func Suggest(name string, candidates iter.Seq[string]) string {
	const most, longest = 3, 200
	type match struct {
		name     string
		distance int
	}
	if len(name) > longest {
		return ""
	}
	var near []match
	lower, tolerance := strings.ToLower(name), 1+len(name)/5
	for c := range candidates {
		if abs := max(len(c)-len(name), len(name)-len(c)); abs <= tolerance {
			if d := distance(lower, strings.ToLower(c)); d <= tolerance {
				near = append(near, match{c, d})
				continue
			}
		}
		if len(name) > 3 && (strings.HasPrefix(c, name) || strings.HasSuffix(c, "."+name)) {
			near = append(near, match{c, tolerance + 1})
		}
	}
	slices.SortFunc(near, func(a, b match) int { return cmp.Or(a.distance-b.distance, cmp.Compare(a.name, b.name)) })
	near = slices.Compact(near)
	var names []string
	for _, m := range near[:min(len(near), most)] {
		names = append(names, m.name)
	}
	if names == nil {
		return ""
	}
	return "; did you mean " + strings.Join(names, " or ") + "?"
}

// distance counts the insertions, deletions, changes and swaps that turn a into b.
func distance(a, b string) int {
	older, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, above, row = above, row, older
		row[0] = i + 1
		for j := range len(b) {
			change := above[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, above[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
