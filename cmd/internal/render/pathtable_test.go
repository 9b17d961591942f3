package render

import (
	"strconv"
	"strings"
	"testing"
)

func TestDeepTreeFitsATerminal(t *testing.T) {
	var rows []PathRow
	for i := range 60 {
		rows = append(rows, PathRow{
			ID: strconv.Itoa(i), Parent: strconv.Itoa(i - 1), Figures: []string{"1.0 MB"},
			Path: Plain("M.x" + strings.Repeat(".(0)", i)), What: Dim("closure M.make.(fun) (m.ml:12)"),
		})
	}
	var out strings.Builder
	p := NewPage(t.Context(), &out, &out)
	p.Width, p.wraps = 80, true
	PathTree(p, []string{"RETAINED"}, rows)
	if err := p.Flush(); err != nil {
		t.Fatal(err)
	}
	for line := range strings.SplitSeq(out.String(), "\n") {
		if Columns(line) > p.Width {
			t.Fatalf("%d columns: %s", Columns(line), line)
		}
	}
}
