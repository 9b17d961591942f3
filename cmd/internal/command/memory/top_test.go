package memory

import (
	"testing"

	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/heap"
)

func TestRowsWithOnePathLeadToTheirOwnEntries(t *testing.T) {
	entries := []heap.Entry{{ID: "0", Path: "f (m.ml:1) › x"}, {ID: "1", Path: "f (m.ml:1) › x"}}
	doc, err := render.NewDocument(t.Context(), topReport{shown: entries}, nil, 80, render.Resolver{})
	if err != nil {
		t.Fatal(err)
	}
	rows := doc.Sections[len(doc.Sections)-1].Blocks[0].Rows
	for i, e := range entries {
		if got, want := rows[i].Cells[2][0].Link, render.EntryLink(e.Path, e.ID).URL(); got != want {
			t.Errorf("row %d leads to %s, want %s", i, got, want)
		}
	}
}
