package web

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
)

const (
	pageLength   = 50
	summaryBytes = 160
	// filterLength is how many children one request looks through, and filterBytes how much of each.
	filterLength, filterBytes = 200_000, 2000
)

// A node is one row of the value browser.
type node struct {
	Label string `json:"label"`
	// Index is its number among its parent's children. Name is its field's name, its key or
	// that number: what means the same in another snapshot.
	Index   int        `json:"index"`
	Name    string     `json:"name"`
	Summary string     `json:"summary"`
	Kind    value.Kind `json:"kind"`
	Addr    core.Addr  `json:"addr,omitzero"`
	Guess   string     `json:"guess,omitempty"`
	Length  int        `json:"length"` // of its children; -1 if unknown
	Keyed   bool       `json:"keyed,omitempty"`
}

// A page is a value and a run of its children.
type page struct {
	node
	// Expr is an expression for the value, if it has one.
	Expr     string `json:"expr,omitempty"`
	Text     string `json:"text"` // as print shows it
	Children []node `json:"children"`
	More     bool   `json:"more"`
	// Next is the number of the child after those that were looked at.
	Next int `json:"next"`
}

func newNode(label string, v value.Value) node {
	n := node{Label: label, Summary: value.Summary(v, summaryBytes), Kind: v.Kind, Addr: render.BlockOf(v), Guess: v.Guess, Keyed: v.Form == value.MapForm}
	if v.Syntax != nil && v.Children != nil {
		n.Length = v.Len
	}
	return n
}

// childName returns the [node.Name] of child i.
func childName(parent value.Value, i int, child value.Child) string {
	if key, ok := child.Value.Child(0); ok && parent.Form == value.MapForm {
		return "{" + value.Summary(key.Value, summaryBytes) + "}"
	}
	return cmp.Or(child.Label, strconv.Itoa(i))
}

// selected returns the value that "path" reaches from "expr", and an expression for it
// or "". A path is child numbers between dots, which any child has.
func (s *server) selected(r *http.Request) (v value.Value, expr string, err error) {
	query := r.URL.Query()
	expr = query.Get("expr")
	v, err = s.target.value(expr, query.Has("raw"))
	if err != nil {
		return v, "", err
	}
	for step := range strings.FieldsFuncSeq(query.Get("path"), func(r rune) bool { return r == '.' }) {
		i, err := position(step)
		if err != nil {
			return v, "", err
		}
		child, ok := v.Child(i)
		if !ok {
			return v, "", fmt.Errorf("%s has no element %d", value.Summary(v, summaryBytes), i)
		}
		v, expr = child.Value, s.extend(expr, query.Has("raw"), child, step)
	}
	return v, expr, nil
}

// extend returns an expression for a child of expr's value, or "". The step of an
// element of a collection may be its place in memory, which is not its place there.
func (s *server) extend(expr string, raw bool, child value.Child, number string) string {
	if expr == "" {
		return ""
	}
	for _, step := range []string{child.Step, ".[" + number + "]", ".(" + number + ")"} {
		v, err := s.target.value(expr+step, raw)
		if step != "" && err == nil && v.Addr == child.Value.Addr && value.Summary(v, summaryBytes) == value.Summary(child.Value, summaryBytes) {
			return expr + step
		}
	}
	return ""
}

// value serves the children of the selected value from number "from", up to "count"
// of them. With "filter" it has only those whose text contains that. With "brief"
// it leaves out the text of a value that has an expression, for which print can be asked.
func (s *server) value(r *http.Request) (p page, err error) {
	from, err := parameter(r, "from", 0)
	if err != nil {
		return p, err
	}
	count, err := parameter(r, "count", pageLength)
	if err != nil {
		return p, err
	}
	v, expr, err := s.selected(r)
	if err != nil {
		return p, err
	}
	var text strings.Builder
	if expr == "" || !r.URL.Query().Has("brief") {
		if _, err := value.WriteScreen(&text, v, halfWidth); err != nil {
			return p, err
		}
	}
	p = page{node: newNode(r.URL.Query().Get("expr"), v), Expr: expr, Text: text.String(), Children: []node{}, Next: from}
	if p.Length == 0 {
		return p, nil
	}
	filter := strings.ToLower(r.URL.Query().Get("filter"))
	next := v.Children(from)
	child, ok := next()
	for ; ok && len(p.Children) < min(count, 20*pageLength) && p.Next-from < filterLength; child, ok = next() {
		if filter == "" || strings.Contains(strings.ToLower(child.Label+" "+value.Summary(child.Value, filterBytes)), filter) {
			n := newNode(cmp.Or(child.Label, strconv.Itoa(p.Next)), child.Value)
			n.Index, n.Name = p.Next, childName(v, p.Next, child)
			p.Children = append(p.Children, n)
		}
		p.Next++
	}
	p.More = ok
	return p, nil
}

// locate turns the names "at", from the selected value down, into child numbers.
func (s *server) locate(r *http.Request) ([]int, error) {
	v, _, err := s.selected(r)
	if err != nil {
		return nil, err
	}
	path := []int{}
	for _, name := range r.URL.Query()["at"] {
		i, child, err := findChild(r, v, name)
		if err != nil {
			return nil, err
		}
		v, path = child, append(path, i)
	}
	return path, nil
}

// findChild finds a child by its name. It also takes a key as a person types it,
// without braces or quotes, and failing that a number.
func findChild(r *http.Request, v value.Value, name string) (int, value.Value, error) {
	const longestSearch = 10_000_000 // a list may be a cycle
	number, notNumber := position(name)
	if notNumber != nil || v.Form == value.MapForm {
		i := 0
		for child := range v.All {
			switch childName(v, i, child) {
			case name, "{" + name + "}", "{" + value.Quote([]byte(name)) + "}":
				return i, child.Value, nil
			}
			i++
			if i == longestSearch || r.Context().Err() != nil {
				break
			}
		}
	}
	if notNumber == nil {
		if child, ok := v.Child(number); ok {
			return number, child.Value, nil
		}
	}
	return 0, v, fmt.Errorf("there is no %s in %s", name, value.Summary(v, summaryBytes/2))
}

// export sends the selected value as the export command writes it.
func (s *server) export(w http.ResponseWriter, r *http.Request) {
	started := false
	err := s.alone(func() error {
		v, _, err := s.selected(r)
		if err != nil {
			return err
		}
		started = true
		w.Header().Set("Content-Type", "application/jsonl")
		w.Header().Set("Content-Disposition", `attachment; filename="export.jsonl"`)
		_, err = value.Export(r.Context(), w, v)
		return err
	})
	if err != nil && started {
		panic(http.ErrAbortHandler) // so that the browser does not keep half a file
	}
	if err != nil {
		refuse(w, err)
	}
}

// parameter reads a whole number, which may be absent.
func parameter(r *http.Request, name string, usual int) (int, error) {
	if text := r.URL.Query().Get(name); text != "" {
		return position(text)
	}
	return usual, nil
}

func position(s string) (int, error) {
	n, err := strconv.ParseUint(s, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%q is not a position: want a whole number, 0 or more", s)
	}
	return int(n), nil
}
