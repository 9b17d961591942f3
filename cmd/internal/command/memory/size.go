package memory

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// Size is the size command.
var Size = &cli.Command{
	Name:    "size",
	Args:    "TARGET EXPR",
	Summary: "Measure what is reachable from one value",
	Help: `Measure everything that a value leads to, whoever else holds it too. The bytes
are those that Obj.reachable_words would count, except that size also looks
into the stacks of continuations. Buffers outside the heap are counted apart.

For what would be freed with the value, see why and top.`,
	Examples:  []string{"size core Server.sessions", "size 4242 'Server.(3)' --json"},
	Completes: cli.CompleteExpression,
	Flags:     func(*pflag.FlagSet) cli.Action { return size },
}

func size(ctx context.Context, s *cli.Session, args []string) (render.Report, error) {
	runtime, err := cli.As[lang.HeapAnalyzer](s, "size")
	if err != nil {
		return nil, err
	}
	t, err := runtime.Size(ctx, args[0], s.ValueOptions())
	return sizeReport{reachableOf(t), t.StaticBytes, append([]heap.Group{}, t.External...)}, err
}

type sizeReport struct {
	reachable
	Static   int64        `json:"static_bytes"`
	External []heap.Group `json:"external"`
}

func (r sizeReport) WriteText(p *render.Page) {
	p.Printf("%s\n", render.Bold(r.String()))
	if r.Bytes >= 1000 {
		p.Printf("  %s in the heap: %s\n", value.Plural(r.Bytes, "byte"), value.Plural(r.Bytes/8, "word"))
	}
	for _, g := range r.External {
		p.Printf("  %s outside it: %s × %s\n", value.Plural(g.Bytes, "byte"), value.Count(g.Blocks), g.Name)
	}
	if r.Static > 0 {
		p.Printf("  %s of static data, not counted\n", value.Plural(r.Static, "byte"))
	}
	if r.Conservative {
		p.Notef("malloc's chunks were " + conservativeText)
	}
	r.warn(p)
}
