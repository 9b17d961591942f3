package ocaml_test

import (
	"strings"
	"testing"

	"github.com/camlscope/camlscope/internal/fixture"
)

func TestLazyValueThatRaised(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		p := c.Build(t, fixture.Program{Sources: []string{"values/edges.ml", "values/edges_main.ml"}, Strip: true}).Start(t)
		target := openTarget(t, p.Target())
		if got := printed(t, target, "Edges.failed"); got != `<lazy, raised> {Failure "no price"}` {
			t.Errorf("got %s", got)
		}
		if got := printed(t, target, "Edges.pending"); !strings.HasPrefix(got, "<lazy, not yet forced>") {
			t.Errorf("got %s", got)
		}
	})
}

// A mutex is larger on arm64, and comes before a channel's name.
func TestChannelOnARM64(t *testing.T) {
	got := printed(t, openTarget(t, fixture.Path("stack/stored-5.3-arm64.zst")), "Stdlib")
	if !strings.Contains(got, "<out_channel, fd 1>") {
		t.Errorf("got %s", got)
	}
}
