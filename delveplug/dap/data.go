package dap

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-delve/delve/service/api"
	protocol "github.com/google/go-dap"

	"github.com/camlscope/camlscope/internal/debuginfo"
)

// A watchable is a field that the editor has an id for.
type watchable struct {
	id, expr string
	field    debuginfo.Field
}

func (s *session) dataBreakpointInfo(args protocol.DataBreakpointInfoArguments) (response, error) {
	f, err := s.frame(args.FrameId)
	if err != nil {
		return response{}, err
	}
	expr := args.Name
	if n := args.VariablesReference; 1 <= n && n <= len(s.containers) {
		holder := s.containers[n-1]
		f, expr = holder.frame, holder.child(args.Name)
	}
	body := protocol.DataBreakpointInfoResponseBody{Description: expr}
	field, err := s.debugger.Field(f.thread, f.n, expr)
	if err != nil {
		body.Description = err.Error()
	} else {
		id := fmt.Sprintf("%s@%v", expr, field.Addr())
		s.fields = append(s.fields, watchable{id, expr, field})
		body.DataId, body.AccessTypes = id, []protocol.DataBreakpointAccessType{"write", "readWrite"}
	}
	return response{message: &protocol.DataBreakpointInfoResponse{Body: body}}, nil
}

// child returns the expression for what the editor shows under a name.
func (o origin) child(name string) string {
	index := strings.Trim(name, "[]")
	switch _, err := strconv.Atoi(index); {
	case o.expr == "":
		return name
	case err == nil:
		return o.expr + ".(" + index + ")"
	}
	return o.expr + "." + name
}

// setDataBreakpoints keeps those that the editor still wants, since their blocks may have moved.
func (s *session) setDataBreakpoints(args protocol.SetDataBreakpointsArguments) protocol.ResponseMessage {
	for id, number := range s.watches {
		if !slices.ContainsFunc(args.Breakpoints, func(b protocol.DataBreakpoint) bool { return b.DataId == id }) {
			_, _ = s.debugger.ClearBreakpoint(number) // it may have gone with its block
			delete(s.watches, id)
		}
	}
	results := make([]protocol.Breakpoint, len(args.Breakpoints))
	for i, want := range args.Breakpoints {
		b, err := s.watch(want)
		if err == nil {
			b.Cond, b.HitCond = want.Condition, want.HitCondition
			err = s.debugger.AmendBreakpoint(b)
		}
		if err != nil {
			results[i].Message = err.Error()
			continue
		}
		results[i] = protocol.Breakpoint{Id: b.ID, Verified: true}
	}
	return &protocol.SetDataBreakpointsResponse{Body: protocol.SetDataBreakpointsResponseBody{Breakpoints: results}}
}

func (s *session) watch(want protocol.DataBreakpoint) (*api.Breakpoint, error) {
	if number, ok := s.watches[want.DataId]; ok {
		return s.debugger.GetBreakpoint(number)
	}
	i := slices.IndexFunc(s.fields, func(w watchable) bool { return w.id == want.DataId })
	if i < 0 {
		return nil, fmt.Errorf("%s is from an earlier stop; set the breakpoint again", want.DataId)
	}
	kind := api.WatchWrite
	if want.AccessType == "read" || want.AccessType == "readWrite" {
		kind |= api.WatchRead
	}
	b, err := s.debugger.WatchField(s.fields[i].field, s.fields[i].expr, kind)
	if err == nil {
		s.watches[want.DataId] = b.ID
	}
	return b, err
}
