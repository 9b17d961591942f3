package dap

import (
	"cmp"
	"fmt"
	"strings"

	protocol "github.com/google/go-dap"

	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/delveplug/internal/debugger"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

const (
	summaryBytes = 120
	// pageSize is how many children an editor gets when it does not say how many it wants.
	pageSize = 200
	maxCount = 10_000
)

// A container is a scope or a value that the editor can expand.
type container struct {
	origin
	list lister
}

// A lister lists a scope's variables or a value's children, from start.
// A count of 0 means as many as is reasonable. The filter is "indexed", "named" or "".
type lister func(filter string, start, count int) ([]protocol.Variable, error)

// An origin is an expression in a frame. That of a scope is empty.
type origin struct {
	frame
	expr string
}

// refer returns the editor's number for a new container.
func (s *session) refer(list lister, from origin) int {
	s.containers = append(s.containers, container{from, list})
	return len(s.containers)
}

func (s *session) variables(args protocol.VariablesArguments) (response, error) {
	if args.VariablesReference < 1 || args.VariablesReference > len(s.containers) {
		return response{}, fmt.Errorf("there is no variable %d at this stop", args.VariablesReference)
	}
	list, err := s.containers[args.VariablesReference-1].list(args.Filter, max(args.Start, 0), min(max(args.Count, 0), maxCount))
	body := protocol.VariablesResponseBody{Variables: append([]protocol.Variable{}, list...)}
	return response{message: &protocol.VariablesResponse{Body: body}}, err
}

// named lists the variables of a scope.
func (s *session) named(f frame, list func() ([]debuginfo.Variable, error)) lister {
	return func(filter string, start, count int) (out []protocol.Variable, err error) {
		all, err := list()
		if filter == "indexed" {
			return nil, err
		}
		all = all[min(start, len(all)):]
		for _, v := range all[:min(cmp.Or(count, len(all)), len(all))] {
			if v.Shadowed {
				v.Name = "(" + v.Name + ")" // as Delve writes it
			}
			expr := v.Name
			if strings.HasPrefix(expr, "(") || v.Gone {
				expr = ""
			}
			shown := s.variable(v.Name, origin{f, expr}, v.Type, v.Value)
			shown.Value += debugger.Caveat(v)
			out = append(out, shown)
		}
		return out, err
	}
}

// variable shows v on one line. Its children are decoded when the editor asks for them.
func (s *session) variable(name string, from origin, typ string, v value.Value) protocol.Variable {
	out := protocol.Variable{Name: name, EvaluateName: from.expr, Type: typ, Value: value.Summary(v, summaryBytes)}
	if v.Children == nil || v.Len == 0 {
		return out
	}
	out.VariablesReference = s.refer(s.children(from, v, 0), from)
	if indexed(v) {
		out.IndexedVariables = v.Len
	}
	return out
}

// indexed reports whether the editor is told the number of v's children, and so pages them itself.
func indexed(v value.Value) bool { return v.Len > 0 && (v.Syntax == nil || !v.Syntax.Fields) }

// children lists those of v that follow the first skip.
func (s *session) children(from origin, v value.Value, skip int) lister {
	return func(filter string, start, count int) (out []protocol.Variable, _ error) {
		if skip == 0 && filter != "" && (filter == "indexed") != indexed(v) {
			return nil, nil
		}
		start += skip
		next := v.Children(start)
		for i := start; i < start+cmp.Or(count, pageSize); i++ {
			child, ok := next()
			if !ok {
				return out, nil
			}
			path := ""
			if from.expr != "" && child.Step != "" && len(child.Step) < summaryBytes {
				path = from.expr + child.Step
			}
			out = append(out, s.variable(cmp.Or(child.Label, fmt.Sprintf("[%d]", i)), origin{from.frame, path}, "", child.Value))
		}
		if _, more := next(); more && count == 0 {
			rest := s.refer(s.children(from, v, start+pageSize), from)
			out = append(out, protocol.Variable{Name: fmt.Sprintf("[%d...]", start+pageSize), Value: "more", VariablesReference: rest})
		}
		return out, nil
	}
}
