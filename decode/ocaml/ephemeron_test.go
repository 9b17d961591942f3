package ocaml_test

import (
	"testing"

	"github.com/camlscope/camlscope/internal/fixture"
)

func TestDataOfEphemeronsIsTyped(t *testing.T) {
	for _, name := range []string{"4.14", "5.3"} {
		t.Run(name, func(t *testing.T) {
			p := fixture.Named(t, name).Build(t, fixture.Program{Sources: []string{"typing/weak_cache.ml"}}).Start(t)
			if pages := analyse(t, p.Target()).ofType("page").List; len(pages) != 100 {
				t.Errorf("%d of 100 pages are typed", len(pages))
			}
		})
	}
}
