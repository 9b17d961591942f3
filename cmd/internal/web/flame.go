package web

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/value"
)

// A flame is the part of a tree that is wide enough to draw, and a report on its focus.
type flame struct {
	// Trail leads from the root down to the box in focus, which is its last.
	Trail []box `json:"trail"`
	// Boxes are the descendants of that one, each after its parent.
	Boxes []box    `json:"boxes"`
	Page  document `json:"page"`
}

// A box is one node of a flame graph.
type box struct {
	// Parent indexes Boxes. It is -1 for a child of the focus.
	Parent int `json:"parent"`
	// Label is what tells the box from its parent, and Title is its whole name.
	Label  string `json:"label"`
	Title  string `json:"title"`
	What   string `json:"what,omitempty"`
	Value  int64  `json:"value"`
	Amount string `json:"amount"`
	// Shade is a class of the style sheet.
	Shade string `json:"shade"`
	Link  string `json:"link"`
}

// A vertex is a box whose children are read on demand.
type vertex struct {
	box
	link render.Link
	// count is how many children it has, and below is the sum of their values.
	count int
	below int64
	// children returns the largest of them, at most limit.
	children func(limit int) ([]vertex, error)
}

// The limits of a drawing.
const (
	narrowest = 300 // a box is at least this fraction of the width
	deepest   = 200
	mostBoxes = 4000
)

// draw lays out what lies under the last vertex of a trail. Children too narrow to
// see share a box, which leads to the same vertex without the first "from" of them.
func draw(r *http.Request, trail []vertex, depth int, amount func(int64) string) (flame, error) {
	from, err := parameter(r, "from", 0)
	if err != nil {
		return flame{}, err
	}
	f := flame{Boxes: []box{}}
	finish := func(v vertex, parent int) box {
		v.Parent, v.Link, v.Amount = parent, cmp.Or(v.Link, v.link.URL()), amount(v.Value)
		v.Label, v.Title, v.What = value.Safe(v.Label), value.Safe(v.Title), value.Safe(v.What)
		return v.box
	}
	from = min(from, trail[len(trail)-1].count)
	if from > 0 {
		rest, err := skip(trail[len(trail)-1], from)
		if err != nil {
			return f, err
		}
		trail = append(trail, rest)
	}
	for _, v := range trail {
		f.Trail = append(f.Trail, finish(v, -1))
	}
	type pending struct {
		vertex
		index, depth, from int
	}
	focus := trail[len(trail)-1]
	for queue := []pending{{focus, -1, 0, from}}; len(queue) > 0 && len(f.Boxes) < mostBoxes; queue = queue[1:] {
		p := queue[0]
		if p.depth == depth || p.count == 0 {
			continue
		}
		children, err := p.children(1 + int(narrowest*float64(p.Value)/float64(max(focus.Value, 1))))
		if err != nil {
			return f, err
		}
		shown, left := 0, p.below
		for _, c := range children {
			// The focus shows some children however narrow, so that "others" always leads on.
			if c.Value < focus.Value/narrowest && (p.index >= 0 || shown >= narrowest/3) {
				break
			}
			queue = append(queue, pending{c, len(f.Boxes), p.depth + 1, 0})
			f.Boxes = append(f.Boxes, finish(c, p.index))
			shown, left = shown+1, left-c.Value
		}
		if shown < p.count && left > 0 && left >= focus.Value/narrowest {
			f.Boxes = append(f.Boxes, finish(others(p.vertex, p.from+shown, p.count-shown, left), p.index))
		}
	}
	return f, nil
}

// others stands for count children of v, which follow its first "from".
func others(v vertex, from, count int, sum int64) vertex {
	label := value.Plural(count, "other")
	rest := vertex{box: box{Label: label, Title: label, Value: sum, Shade: "others"}, link: v.link, count: count, below: sum}
	rest.Link = v.link.With("from", strconv.Itoa(from)).URL()
	return rest
}

// skip returns v without its first n children.
func skip(v vertex, n int) (vertex, error) {
	first, err := v.children(n)
	sum := v.below
	for _, c := range first {
		sum -= c.Value
	}
	rest := others(v, n, v.count-n, sum)
	rest.children = func(limit int) ([]vertex, error) {
		all, err := v.children(n + limit)
		return all[min(n, len(all)):], err
	}
	return rest, err
}

// shadeOf gives like things a like colour.
func shadeOf(name string) string {
	const shades = 5
	sum := 0
	for _, c := range name {
		sum += int(c)
	}
	return "shade" + strconv.Itoa(sum%shades)
}
