package web

import (
	"cmp"
	"errors"
	"hash/fnv"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/cmd/internal/command/record"
	"github.com/camlscope/camlscope/cmd/internal/recording"
	"github.com/camlscope/camlscope/cmd/internal/render"
)

// A call is a function under a chain of callers.
type call struct {
	frame    *recording.Frame
	parent   *call
	key      string // names the chain, in this profile and in any other
	value    int64
	children map[string]*call
	stacks   []recording.Stack // those that end here
}

func (c *call) child(f *recording.Frame) *call {
	if c.children[f.Function] == nil {
		hash := fnv.New64a()
		hash.Write([]byte(c.key + ";" + f.Function))
		if c.children == nil {
			c.children = map[string]*call{}
		}
		c.children[f.Function] = &call{frame: f, parent: c, key: strconv.FormatUint(hash.Sum64(), 36)}
	}
	return c.children[f.Function]
}

// callTree merges stacks by function, and returns their root and the call with a key.
func callTree(stacks []recording.Stack, survived bool, key string) (root, found *call) {
	root = &call{frame: &recording.Frame{Function: "all", Kind: recording.Marker}}
	if key == "" {
		found = root
	}
	for _, s := range stacks {
		value := s.Value
		if survived {
			value = s.Survived
		}
		if value <= 0 {
			continue
		}
		c := root
		c.value += value
		for _, f := range slices.Backward(s.Frames) {
			c = c.child(f)
			c.value += value
			if c.key == key {
				found = c
			}
		}
		c.stacks = append(c.stacks, s)
	}
	return root, found
}

// allStacks returns the stacks that pass through c.
func (c *call) allStacks() (stacks []recording.Stack) {
	for todo := []*call{c}; len(todo) > 0; todo = todo[1:] {
		stacks = append(stacks, todo[0].stacks...)
		todo = slices.AppendSeq(todo, maps.Values(todo[0].children))
	}
	return stacks
}

// profileFlame serves the calls under the one with the key "at". With "function" it has
// only the stacks that pass through that, and "show" may be "survived".
func (s *server) profileFlame(r *http.Request) (flame, error) {
	const listed = 30
	query := r.URL.Query()
	function, show := query.Get("function"), query.Get("show")
	part := *s.profile
	part.Stacks = slices.DeleteFunc(part.Busy(), func(stack recording.Stack) bool {
		return function != "" && !slices.ContainsFunc(stack.Frames, func(f *recording.Frame) bool { return strings.Contains(f.Function, function) })
	})
	root, focus := callTree(part.Stacks, show == "survived", query.Get("at"))
	if focus == nil {
		return flame{}, errors.New("this profile has no such stack; the link may be for another profile")
	}
	var vertexOf func(c *call) vertex
	vertexOf = func(c *call) vertex {
		v := vertex{link: render.ViewLink("profile", "at", c.key, "function", function, "show", show), count: len(c.children)}
		v.box = box{Label: c.frame.Function, Title: c.frame.Function, Value: c.value, Shade: frameShade(c.frame, function)}
		v.What = strings.TrimSpace(render.Share(c.value, root.value) + " " + c.frame.File)
		for _, child := range c.children {
			v.below += child.value
		}
		v.children = func(limit int) (list []vertex, _ error) {
			sorted := slices.SortedFunc(maps.Values(c.children), func(a, b *call) int {
				return cmp.Or(cmp.Compare(b.value, a.value), cmp.Compare(a.frame.Function, b.frame.Function))
			})
			for _, child := range sorted[:min(limit, len(sorted))] {
				list = append(list, vertexOf(child))
			}
			return list, nil
		}
		return v
	}
	var trail []vertex
	for c := focus; c != nil; c = c.parent {
		trail = append(trail, vertexOf(c))
	}
	slices.Reverse(trail)
	f, err := draw(r, trail, deepest, s.profile.Event.Amount)
	if err != nil {
		return f, err
	}
	limit, err := parameter(r, "limit", listed)
	if err != nil {
		return f, err
	}
	report := record.NewReport(s.profile, limit)
	if focus != root || function != "" {
		part.Stacks = focus.allStacks()
		report = record.NewPartReport(s.profile, &part, limit)
	}
	f.Page.Document, err = render.NewDocument(s.ctx, report, nil, fullWidth, render.Resolver{})
	return f, err
}

func frameShade(f *recording.Frame, sought string) string {
	switch {
	case sought != "" && strings.Contains(f.Function, sought):
		return "sought"
	case f.Kind == recording.Own:
		unit, _, _ := strings.Cut(f.Function, ".")
		return "own" + strconv.Itoa(len(unit)%2)
	}
	return string(f.Kind)
}
