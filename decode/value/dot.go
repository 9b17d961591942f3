package value

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
)

// WriteDOT writes v as a Graphviz graph. A block is one node however often it
// is pointed to, so sharing and cycles show as edges.
func WriteDOT(ctx context.Context, w io.Writer, v Value, limits Limits) (Outcome, error) {
	g := dotGraph{out: bufio.NewWriter(w), limits: limits, ids: map[core.Addr]int{}}
	g.printf("digraph value {\n\trankdir=LR;\n\tnode [shape=record, fontname=monospace];\n")
	g.id(v, 1)
	for id := 0; len(g.queue) > 0 && g.err == nil; id++ {
		if err := ctx.Err(); err != nil {
			return g.outcome, err
		}
		next := g.queue[0]
		g.queue = g.queue[1:]
		g.node(id, &next.value, next.depth)
	}
	g.printf("}\n")
	return g.outcome, g.out.Flush()
}

// A dotGraph numbers nodes breadth first, so that limits keep what is nearest the root.
type dotGraph struct {
	out     *bufio.Writer
	err     error
	limits  Limits
	ids     map[core.Addr]int
	count   int
	queue   []dotNode
	outcome Outcome
}

type dotNode struct {
	value Value
	depth int
}

func (g *dotGraph) printf(format string, args ...any) {
	_, g.err = fmt.Fprintf(g.out, format, args...)
}

func (g *dotGraph) id(v Value, depth int) int {
	if id, ok := g.ids[v.Addr]; ok && v.Addr != 0 {
		return id
	}
	g.ids[v.Addr] = g.count
	g.count++
	g.queue = append(g.queue, dotNode{v, depth})
	return g.count - 1
}

func (g *dotGraph) node(id int, v *Value, depth int) {
	if v.Guess != "" && !slices.Contains(g.outcome.Guesses, v.Guess) {
		g.outcome.Guesses = append(g.outcome.Guesses, v.Guess)
	}
	cells := []string{dotEscape(g.title(v))}
	if v.Syntax != nil && v.Children != nil {
		cells = append(cells, g.children(id, v.Children(0), depth)...)
	}
	g.printf("\tn%d [label=\"%s\"];\n", id, strings.Join(cells, "|"))
}

// children returns a cell for each child, and draws an edge from those that are pointers.
func (g *dotGraph) children(id int, next Cursor, depth int) (cells []string) {
	for i := 0; ; i++ {
		c, ok := next()
		if !ok {
			return cells
		}
		if l := g.limits; l.Length > 0 && i >= l.Length || l.Depth > 0 && depth > l.Depth || l.Nodes > 0 && g.count >= l.Nodes {
			g.outcome.Cut = true
			return append(cells, "...")
		}
		label := cmp.Or(c.Label, strconv.Itoa(i))
		if c.Value.Addr == 0 && c.Value.Children == nil {
			cells = append(cells, dotEscape(label+": "+g.title(&c.Value)))
			continue
		}
		cells = append(cells, fmt.Sprintf("<f%d> %s", i, dotEscape(label)))
		g.printf("\tn%d:f%d -> n%d;\n", id, i, g.id(c.Value, depth+1))
	}
}

func (g *dotGraph) title(v *Value) string {
	head, cut := v.head(g.limits.stringBytes())
	g.outcome.Cut = g.outcome.Cut || cut
	if head == "" && v.Syntax != nil {
		head = v.Syntax.Open + " " + v.Syntax.Close
	}
	if v.Addr != 0 && v.Children != nil {
		head += " " + v.Addr.String()
	}
	return head
}

var dotEscapes = strings.NewReplacer("&", "&amp;", `\`, `\\`, `"`, `\"`, "{", `\{`, "}", `\}`, "|", `\|`, "<", `\<`, ">", `\>`)

// dotEscape keeps s from being read as the structure of a record label, or as an entity.
// Going through runes replaces each byte that is not UTF-8.
func dotEscape(s string) string { return dotEscapes.Replace(string([]rune(s))) }
