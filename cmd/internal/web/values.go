package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
)

const (
	pageLength   = 50
	summaryBytes = 160
)

// A node is one row of the value browser.
type node struct {
	Label   string     `json:"label"`
	Summary string     `json:"summary"`
	Kind    value.Kind `json:"kind"`
	Addr    core.Addr  `json:"addr,omitzero"`
	Guess   string     `json:"guess,omitempty"`
	Length  int        `json:"length"` // of its children; -1 if unknown
}

// A page is a value and a run of its children.
type page struct {
	node
	Text     string `json:"text"` // as print shows it
	Children []node `json:"children"`
	More     bool   `json:"more"`
}

func newNode(label string, v value.Value) node {
	n := node{Label: label, Summary: value.Summary(v, summaryBytes), Kind: v.Kind, Addr: v.Addr, Guess: v.Guess}
	if v.Syntax != nil && v.Children != nil {
		n.Length = v.Len
	}
	return n
}

// value serves the children, from number "from", of the value that "path"
// reaches from "expr". A path is child numbers between dots: unlike an
// expression, it can name an element of a list or a Map, and keep its type.
func (s *server) value(r *http.Request) ([]byte, error) {
	const width = 66 // half of a laptop's window
	query := r.URL.Query()
	from, err := position(cmp.Or(query.Get("from"), "0"))
	if err != nil {
		return nil, err
	}
	v, err := s.target.Value(query.Get("expr"), query.Has("raw"))
	if err != nil {
		return nil, err
	}
	if v, err = descend(v, query.Get("path")); err != nil {
		return nil, err
	}
	var text strings.Builder
	if _, err := value.WriteScreen(&text, v, width); err != nil {
		return nil, err
	}
	p := page{node: newNode(query.Get("expr"), v), Text: text.String(), Children: []node{}}
	if p.Length != 0 {
		next := v.Children(from)
		child, ok := next()
		for ; ok && len(p.Children) < pageLength; child, ok = next() {
			label := cmp.Or(child.Label, strconv.Itoa(from+len(p.Children)))
			p.Children = append(p.Children, newNode(label, child.Value))
		}
		p.More = ok
	}
	return json.Marshal(p)
}

func descend(v value.Value, path string) (value.Value, error) {
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		i, err := position(step)
		if err != nil {
			return v, err
		}
		var child value.Child
		var ok bool
		if v.Children != nil {
			child, ok = v.Children(i)()
		}
		if !ok {
			return v, fmt.Errorf("%s has no element %d", value.Summary(v, summaryBytes), i)
		}
		v = child.Value
	}
	return v, nil
}

func position(s string) (int, error) {
	n, err := strconv.ParseUint(s, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%q is not a position: want a whole number, 0 or more", s)
	}
	return int(n), nil
}
