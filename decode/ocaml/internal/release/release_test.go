package release

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/internal/fixture"
)

func TestTableAgreesWithHeaders(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		table := Table()
		rel := table[slices.IndexFunc(table, func(rel Release) bool { return strings.HasPrefix(c.Version, rel.String()) })]
		var l fixture.Layout
		l.Include("memory")
		for f, offset := range rel.State {
			l.Offset("caml_domain_state", string(f), offset)
		}
		if rel.RootFirst == 0 {
			l.Include("skiplist")
			l.Offset("struct skipcell", "forward", rel.RootNext)
		}
		if rel.Major == 4 {
			l.Include("major_gc")
			l.Equal("sizeof(heap_chunk_head)", rel.ChunkHead)
		}
		l.Check(t, c)
		if rel.Major == 4 {
			return
		}
		header, err := os.ReadFile(filepath.Join(c.Stdlib(t), "caml", "sizeclasses.h"))
		if err != nil {
			t.Fatal(err)
		}
		want := strings.ReplaceAll(strings.Trim(fmt.Sprint(rel.SlotWords), "[]"), " ", ",")
		if !strings.Contains(strings.Join(strings.Fields(string(header)), ""), "{"+want+"}") {
			t.Errorf("sizeclasses.h does not list %s", want)
		}
	})
}
