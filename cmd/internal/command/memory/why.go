package memory

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// Why is the why command.
var Why = &cli.Command{
	Name:    "why",
	Args:    "TARGET EXPR",
	Summary: "Show the paths from the roots to a block",
	Help: `Say why a block is alive: the shortest path to it from each root that reaches
it, globals first, with repeated steps folded and paths that end alike merged.
Then list the blocks that point straight at it.
The block is freed only when every path is cut.

Addresses come from find, top --json and explain.`,
	Examples:  []string{"why core 0x7f3a10", "why 4242 'Server.sessions.data.(17)' --limit 0"},
	Completes: cli.CompleteExpression,
	Flags:     whyFlags,
}

func whyFlags(flags *pflag.FlagSet) cli.Action {
	limit := cli.LimitFlag(flags, 5)
	return func(ctx context.Context, s *cli.Session, args []string) (render.Report, error) {
		// A damaged block can still be reachable.
		addr, notBlock := blockAt(s, args[0])
		if addr == 0 {
			return nil, notBlock
		}
		_, a, err := analysis(ctx, s, "why")
		if err != nil {
			return nil, err
		}
		r := whyReport{completeness: completenessOf(a.Missing), Reachable: true}
		r.Reasons, err = a.Why(ctx, addr, *limit)
		if _, dead := errors.AsType[*heap.UnreachableError](err); dead {
			if notBlock != nil {
				return nil, notBlock
			}
			r.Reachable, r.Block.Addr = false, addr
			r.Paths, r.Referrers.List = []heap.Path{}, []heap.Match{}
			return r, nil
		} else if err != nil {
			return nil, err
		}
		blocks := append([]heap.Match{r.Block}, r.Referrers.List...)
		nameStatic(s, blocks)
		r.Block, r.Referrers.List = blocks[0], blocks[1:]
		tree, err := a.Tree(ctx)
		if err != nil {
			return nil, err
		}
		r.Retained, _ = tree.Retained(addr)
		return r, nil
	}
}

// blockAt returns the address of the block that an expression gives. That of an invalid value comes with an error.
func blockAt(s *cli.Session, expr string) (core.Addr, error) {
	runtime, err := cli.As[lang.Runtime](s, "why")
	if err != nil {
		return 0, err
	}
	options := s.ValueOptions()
	options.Raw = true
	v, err := runtime.Value(expr, options)
	switch {
	case err != nil:
		return 0, err
	case v.Kind == value.Invalid:
		return v.Addr, fmt.Errorf("%s is not a block: %s", expr, v.Reason)
	case v.Addr == 0 || v.Kind == value.Foreign:
		return 0, fmt.Errorf("%s is %s, which is not a block: nothing needs to keep it alive", expr, value.Summary(v, 60))
	}
	return v.Addr, nil
}

type whyReport struct {
	Reachable bool  `json:"reachable"`
	Retained  int64 `json:"retained_bytes"`
	heap.Reasons
	completeness
}

// rootMentions are the names of roots, each of which leads to its value if it is a global.
func rootMentions(names ...string) (mentions []render.Mention) {
	for _, name := range names {
		mentions = append(mentions, render.Mention{Text: name, Link: render.NameLink(name)})
	}
	return mentions
}

func alikeText(roots []string) string {
	const named = 3
	text := strings.Join(cli.FirstOf(roots, named), ", ")
	if len(roots) > named {
		text += " and " + value.Plural(len(roots)-named, "other")
	}
	return "It ends the same way from " + text + "."
}

func (r whyReport) WriteText(p *render.Page) {
	defer r.warn(p)
	b := r.Block
	if !r.Reachable && !r.Complete {
		p.Paragraph("", fmt.Sprintf("No root that could be followed reaches %v. The analysis is incomplete, so it may be live.", b.Addr))
		return
	}
	if !r.Reachable {
		p.Paragraph("", fmt.Sprintf("No root reaches %v. It is garbage that has not been collected yet, or is held only weakly.", b.Addr))
		return
	}
	if b.Static {
		p.Printf("%v: %s, %s, in static data, which is never collected.\n", b.Addr, render.Bold(b.Name), value.Bytes(b.Bytes))
		if b.Path != "" {
			p.Printf("It is %s.\n", render.Bold(b.Path).To(render.BlockLink(b.Path, b.Addr)))
		}
	} else {
		p.Printf("%v: %s, %s; it retains %s.\n", b.Addr, render.Bold(b.Name), value.Bytes(b.Bytes), value.Bytes(r.Retained))
		shown := 0 // the roots that have a path, or share one
		for _, path := range r.Paths {
			shown += 1 + len(path.Alike)
		}
		p.Printf("It is reached from %s%s.\n", value.Plural(r.Roots, "root"), render.Showing(shown, int64(r.Roots)))
	}
	for _, path := range r.Paths {
		p.Printf("\n%s\n", render.Bold(path.Expr).To(render.BlockLink(path.Expr, b.Addr)))
		var rows [][]render.Styled
		for _, hop := range path.Hops {
			step := "  " + hop.Step
			if hop.Times > 1 {
				step += " × " + value.Count(hop.Times)
			}
			rows = append(rows, render.Cells(step, hop.Addr.String(), hop.Name))
		}
		if len(rows) > 0 { // the first step is the root's name
			rows[0][0] = rows[0][0].To(render.NameLink(path.Hops[0].Step))
		}
		p.Table("lll", nil, rows)
		if len(path.Alike) > 0 {
			p.Paragraph("  ", alikeText(path.Alike), rootMentions(path.Alike...)...)
		}
	}
	if n := r.Referrers.Blocks; n > 0 {
		p.Printf("\nIt is referred to by %s%s:\n", value.Plural(n, "block"), render.Showing(len(r.Referrers.List), n))
		var referrers []findMatch
		for _, m := range r.Referrers.List {
			referrers = append(referrers, findMatch{m, m.Name})
		}
		writeMatches(p, referrers)
	}
}
