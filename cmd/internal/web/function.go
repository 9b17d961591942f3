package web

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/camlscope/camlscope/cmd/internal/command/inspect"
	"github.com/camlscope/camlscope/cmd/internal/command/memory"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// A function is where a frame's name leads: its source, and each use of it in the target.
type function struct {
	Source []sourceLine `json:"source,omitempty"`
	// Uses has the key "stack", "tasks" or "closures" if there are any of those.
	Uses map[string]document `json:"uses"`
}

type sourceLine struct {
	Number int    `json:"number"`
	Text   string `json:"text"`
}

// traces is the report of a command that has frames, with their values.
type traces struct {
	inspect.Traces
	command string
	remarks []string
}

// function serves the function "name", with the source around "line" of "file".
func (s *server) function(r *http.Request) (function, error) {
	const listed = 20
	name := r.URL.Query().Get("name")
	line, err := parameter(r, "line", 0)
	if err != nil {
		return function{}, err
	}
	limit, err := parameter(r, "limit", listed)
	if err != nil {
		return function{}, err
	}
	all, err := s.allTraces()
	if err != nil {
		return function{}, err
	}
	f := function{Source: excerpt(s.target.source(r.URL.Query().Get("file")), line), Uses: map[string]document{}}
	for _, t := range all {
		part, found := t.Through(name)
		if !found {
			continue
		}
		f.Uses[t.command], err = s.target.document(s.ctx, part, t.remarks, fullWidth)
		if err != nil {
			return f, err
		}
	}
	if closures, found := memory.Closures(s.ctx, s.target.session, name, limit); found {
		f.Uses["closures"], err = s.target.document(s.ctx, closures, nil, fullWidth)
	}
	if len(f.Uses) == 0 {
		return f, fmt.Errorf("no stack, task or closure of this target has the function %s; the link may be for another snapshot", name)
	}
	return f, err
}

// allTraces returns the stacks, and the tasks if they can be had.
func (s *server) allTraces() ([]traces, error) {
	if s.traces != nil {
		return s.traces, nil
	}
	commands := []string{"stack"}
	if has[lang.TaskLister](s.target.session.Runtime()) {
		commands = append(commands, "tasks")
	}
	for _, command := range commands {
		s.target.remarks = nil
		report, err := s.target.session.Report(s.ctx, command, "--values")
		if err != nil && s.traces == nil {
			return nil, err
		}
		if err != nil {
			s.traces[0].remarks = append(s.traces[0].remarks, "tasks were not searched: "+err.Error())
			continue
		}
		s.traces = append(s.traces, traces{report.(inspect.Traces), command, s.target.remarks})
	}
	return s.traces, nil
}

// excerpt returns the lines around one of a file's.
func excerpt(lines []string, line int) (shown []sourceLine) {
	const before, after, tab = 12, 8, "    "
	if line < 1 || line > len(lines) {
		return nil
	}
	for n := max(line-before, 1); n <= min(line+after, len(lines)); n++ {
		text := strings.ReplaceAll(strings.TrimSuffix(lines[n-1], "\r"), "\t", tab)
		shown = append(shown, sourceLine{n, value.Safe(text)})
	}
	return shown
}
