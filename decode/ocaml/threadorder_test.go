package ocaml

import (
	"slices"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

func TestMainThreadIsFirstWhenIDsWrapAround(t *testing.T) {
	var all []threads.Thread
	for _, id := range []int{301, 32767, 32760, 300} {
		all = append(all, threads.Thread{Thread: core.Thread{ID: id}})
	}
	var got []int
	for _, thread := range sortedThreads(all, 32760) {
		got = append(got, thread.ID)
	}
	if want := []int{32760, 32767, 300, 301}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
