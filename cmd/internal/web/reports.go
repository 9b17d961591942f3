package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/camlscope/camlscope/cmd/internal/command/inspect"
	"github.com/camlscope/camlscope/cmd/internal/command/memory"
	"github.com/camlscope/camlscope/cmd/internal/render"
)

// The commands that the page may run, and the flags that it may give them.
// None of those writes anything, or names a file.
var (
	commands = []string{
		"info", "stack", "tasks", "actors", "globals", "print", "explain", "memory", "heap", "size", "top", "why", "find", "verify", "types",
	}
	flags = []string{
		"limit", "values", "full", "no-fibers", "all", "raw", "by", "group", "duplicates",
		"string", "tag", "custom", "closure", "type", "min-size", "garbage", "where", "sort", "pid", "length", "depth",
	}
)

// run runs a command. The parameter "arg" is its argument, and any other but "first" and "narrow" is a flag.
func (s *server) run(r *http.Request) (render.Report, error) {
	command := r.PathValue("command")
	if !slices.Contains(commands, command) {
		return nil, fmt.Errorf("the explorer has no report %q", command)
	}
	var args []string
	query := r.URL.Query()
	for name := range query {
		switch {
		case slices.Contains(flags, name):
			args = append(args, "--"+name+"="+query.Get(name))
		case name != "arg" && name != "first" && name != "narrow":
			return nil, fmt.Errorf("the explorer has no flag --%s", name)
		}
	}
	return s.target.session.Report(s.ctx, command, slices.Concat(args, []string{"--"}, query["arg"])...)
}

// cached keeps the answers to requests without parameters, of which there are few.
func (s *server) cached(r *http.Request, answer func() ([]byte, error)) (json.RawMessage, error) {
	if r.URL.RawQuery != "" {
		return answer()
	}
	if body, ok := s.cache[r.URL.Path]; ok {
		return body, nil
	}
	body, err := answer()
	if err == nil {
		s.cache[r.URL.Path] = body
	}
	return body, err
}

// report serves what a command's --json writes.
func (s *server) report(r *http.Request) (json.RawMessage, error) {
	return s.cached(r, func() ([]byte, error) {
		report, err := s.run(r)
		if err != nil {
			return nil, err
		}
		var out bytes.Buffer
		err = render.NewPage(s.ctx, &out, &out).JSON(report, s.target.session.Partial())
		return out.Bytes(), err
	})
}

// page serves what a command prints, as a document. "first" is a thread or task to start with,
// and "narrow" says that the document has half the window.
func (s *server) page(r *http.Request) (json.RawMessage, error) {
	return s.cached(r, func() ([]byte, error) {
		report, err := s.run(r)
		if err != nil {
			return nil, err
		}
		first, err := parameter(r, "first", 0)
		if err != nil {
			return nil, err
		}
		if first == 0 && r.PathValue("command") == "stack" {
			first = s.target.session.Thread()
		}
		if traces, ok := report.(inspect.Traces); ok {
			report = traces.WithFirst(first)
		}
		width := fullWidth
		if r.PathValue("command") == "print" || r.URL.Query().Has("narrow") {
			width = halfWidth
		}
		doc, err := s.target.document(s.ctx, report, s.target.remarks, width)
		if err != nil {
			return nil, err
		}
		return json.Marshal(doc)
	})
}

// residentPart serves the report on the "part" of the resident memory with some name.
func (s *server) residentPart(r *http.Request) (document, error) {
	report, err := memory.Part(s.ctx, s.target.session, r.URL.Query().Get("part"))
	if err != nil {
		return document{}, err
	}
	return s.target.document(s.ctx, report, s.target.remarks, fullWidth)
}
