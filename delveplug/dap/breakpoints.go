package dap

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-delve/delve/service/api"
	protocol "github.com/google/go-dap"

	"github.com/camlscope/camlscope/delveplug/internal/debugger"
)

// Each request replaces a set of breakpoints: those of one file, or one of these.
const functionsKey, exceptionsKey = "\x00functions", "\x00exceptions"

// A breakpointRequest is a breakpoint as the editor asks for it.
type breakpointRequest struct{ spec, condition, hits, log string }

func (s *session) setLineBreakpoints(args protocol.SetBreakpointsArguments) protocol.ResponseMessage {
	var requested []breakpointRequest
	for _, b := range args.Breakpoints {
		requested = append(requested, breakpointRequest{fmt.Sprintf("%s:%d", s.pathOf(args.Source), b.Line+1-s.firstLine), b.Condition, b.HitCondition, b.LogMessage})
	}
	return &protocol.SetBreakpointsResponse{Body: protocol.SetBreakpointsResponseBody{Breakpoints: s.replace(s.pathOf(args.Source), requested)}}
}

func (s *session) setFunctionBreakpoints(args protocol.SetFunctionBreakpointsArguments) protocol.ResponseMessage {
	var requested []breakpointRequest
	for _, b := range args.Breakpoints {
		requested = append(requested, breakpointRequest{spec: strings.TrimSpace(b.Name), condition: b.Condition, hits: b.HitCondition})
	}
	return &protocol.SetFunctionBreakpointsResponse{Body: protocol.SetFunctionBreakpointsResponseBody{Breakpoints: s.replace(functionsKey, requested)}}
}

func (s *session) setExceptionBreakpoints(args protocol.SetExceptionBreakpointsArguments) protocol.ResponseMessage {
	var requested []breakpointRequest
	for _, filter := range args.Filters {
		requested = append(requested, breakpointRequest{spec: debugger.CatchSpec(catchKinds[filter], "")})
	}
	for _, o := range args.FilterOptions {
		requested = append(requested, breakpointRequest{spec: debugger.CatchSpec(catchKinds[o.FilterId], o.Condition)})
	}
	return &protocol.SetExceptionBreakpointsResponse{Body: protocol.SetExceptionBreakpointsResponseBody{Breakpoints: s.replace(exceptionsKey, requested)}}
}

func (s *session) replace(key string, requested []breakpointRequest) []protocol.Breakpoint {
	for _, id := range s.breakpoints[key] {
		_, _ = s.debugger.ClearBreakpoint(id) // it fails only once the process has ended
		s.logs.Delete(id)
	}
	s.breakpoints[key] = nil
	results := make([]protocol.Breakpoint, len(requested))
	for i, w := range requested {
		set, err := s.set(w)
		for _, b := range set {
			s.breakpoints[key] = append(s.breakpoints[key], b.ID)
		}
		if err != nil {
			results[i].Message = err.Error()
			continue
		}
		results[i] = protocol.Breakpoint{Id: set[0].ID, Verified: true}
		if source := s.sourceOf(set[0].File); source != nil {
			results[i].Source, results[i].Line = source, set[0].Line-1+s.firstLine
		}
	}
	return results
}

// placeholders matches each {expression} in a logpoint's message.
func placeholders() *regexp.Regexp { return regexp.MustCompile(`\{[^{}]+\}`) }

func (s *session) set(w breakpointRequest) (set []*api.Breakpoint, err error) {
	locs, spec, err := s.debugger.FindLocation(api.EvalScope{GoroutineID: -1}, w.spec, true, nil)
	if err == nil && len(locs) == 0 {
		err = fmt.Errorf("there is no code at %s", w.spec)
	}
	for _, loc := range locs {
		want := &api.Breakpoint{Addr: loc.PC, Addrs: loc.PCs, Cond: w.condition, HitCond: w.hits, Tracepoint: w.log != ""}
		for _, p := range placeholders().FindAllString(w.log, -1) {
			want.Variables = append(want.Variables, p[1:len(p)-1])
		}
		b, err := s.debugger.CreateBreakpointWithExpr(want, cmp.Or(spec, w.spec), nil, false)
		if err != nil {
			return set, err
		}
		set = append(set, b)
		if want.Tracepoint {
			s.logs.Store(b.ID, w.log)
		}
	}
	return set, err
}

// log writes the message of each logpoint that a thread is at.
func (s *session) log(state *api.DebuggerState) {
	for _, th := range state.Threads {
		if th.Breakpoint == nil || !th.Breakpoint.Tracepoint || th.BreakpointInfo == nil {
			continue
		}
		message, _ := s.logs.Load(th.Breakpoint.ID)
		text, _ := message.(string)
		values := slices.Clone(th.BreakpointInfo.Variables)
		s.output("console", placeholders().ReplaceAllStringFunc(text, func(p string) string {
			if len(values) > 0 {
				p, values = values[0].SinglelineString(), values[1:]
			}
			return p
		})+"\n")
	}
}
