//go:build linux && amd64

package debugger

import (
	"os"
	"testing"

	"github.com/go-delve/delve/service/api"
	delve "github.com/go-delve/delve/service/debugger"

	"github.com/camlscope/camlscope/internal/fixture"
)

// BenchmarkFalseCondition passes 1,000 hits for each stop.
func BenchmarkFalseCondition(b *testing.B) {
	exe := fixture.Named(b, "5.3").Build(b, fixture.Program{Sources: []string{"delve/counter.ml"}})
	config := Config{Args: exe.Command, Server: delve.Config{Backend: "default"}}
	config.Server.Stdout.Path = os.DevNull
	d, err := Start(b.Context(), config)
	if err != nil {
		b.Fatal(err)
	}
	defer d.Close()
	places, err := d.locate("Counter.handle")
	if err == nil {
		_, err = d.CreateBreakpointWithExpr(&api.Breakpoint{Addr: places[0].PC, Cond: "i = 1000"}, "Counter.handle", nil, false)
	}
	for err == nil && b.Loop() {
		err = (<-d.Continue()).Err
	}
	if err != nil {
		b.Fatal(err)
	}
}
