package rt

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/internal/fixture"
)

// TestReleaseTable has the C compiler assert each offset that an installed
// header can confirm.
func TestReleaseTable(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		table := releases()
		rel := table[slices.IndexFunc(table, func(rel release) bool { return strings.HasPrefix(c.Version, rel.String()) })]
		source := filepath.Join(t.TempDir(), "offsets.c")
		if err := os.WriteFile(source, []byte(assertions(rel)), 0o644); err != nil {
			t.Fatal(err)
		}
		fixture.Run(t, filepath.Dir(source), c.Tool("ocamlopt"), "-c", source)

		if rel.major < 5 {
			return
		}
		header, err := os.ReadFile(filepath.Join(c.Stdlib(t), "caml", "sizeclasses.h"))
		if err != nil {
			t.Fatal(err)
		}
		want := strings.ReplaceAll(strings.Trim(fmt.Sprint(rel.slotWords), "[]"), " ", ",")
		if !strings.Contains(strings.Join(strings.Fields(string(header)), ""), "{"+want+"}") {
			t.Errorf("sizeclasses.h does not list %s", want)
		}
	})
}

func assertions(rel release) string {
	var c strings.Builder
	c.WriteString("#define CAML_NAME_SPACE\n#define CAML_INTERNALS\n#include <stddef.h>\n#include <caml/mlvalues.h>\n")
	include := func(name string) { fmt.Fprintf(&c, "#include <caml/%s.h>\n", name) }
	equal := func(expr string, n int64) { fmt.Fprintf(&c, "_Static_assert(%s == %d, %[1]q);\n", expr, n) }
	offset := func(typ, member string, n int64) { equal(fmt.Sprintf("offsetof(%s, %s)", typ, member), n) }

	include("memory")
	include("weak")
	for _, f := range slices.Sorted(maps.Keys(rel.state)) {
		offset("caml_domain_state", string(f), rel.state[f])
	}
	equal("CAML_EPHE_DATA_OFFSET", EphemeronData)
	equal("CAML_EPHE_FIRST_KEY", EphemeronFirstKey)
	equal("Max_young_wosize", maxYoungWosize)
	if rel.rootFirst == 0 {
		include("skiplist")
		offset("struct skipcell", "forward", rel.rootNext)
	}
	if rel.major == 4 {
		include("major_gc")
		equal("sizeof(heap_chunk_head)", rel.chunkHead)
		equal("Phase_clean", phaseClean)
		equal("Phase_sweep", phaseSweep)
		return c.String()
	}
	include("finalise")
	include("gc_stats")
	include("sizeclasses")
	equal("POOL_WSIZE * 8", poolSize)
	equal("POOL_HEADER_WSIZE * 8", poolHeader)
	equal("sizeof(struct final)", finalSize)
	offset("struct finalisable", "young", setCount)
	offset("struct caml_final_info", "last", infoLast)
	offset("struct caml_final_info", "todo_head", infoTodo)
	offset("struct caml_final_info", "next", infoNext)
	offset("struct heap_stats", "pool_live_words", statPoolLiveWords)
	offset("struct heap_stats", "large_words", statLargeWords)
	return c.String()
}
