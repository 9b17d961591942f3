// Package web is the explorer: a page, served from the binary itself, over the
// same reports as the command line.
package web

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"sync"

	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/value"
)

//go:embed assets
var assets embed.FS

// A Target is what the explorer shows. Its methods are called one at a time.
type Target interface {
	// JSON runs a command, and returns what its --json would write.
	JSON(ctx context.Context, command string, args ...string) ([]byte, error)
	// Guard runs work, and fails if the target's files changed under it.
	Guard(work func() error) error
	Value(expr string, raw bool) (value.Value, error)
	Tree(ctx context.Context) (*heap.Tree, error)
}

// commands are those that the page may run. None of them writes anything, and
// none has a flag that names a file.
var commands = []string{"info", "stack", "actors", "globals", "explain", "heap", "size", "top", "why", "find", "verify"}

type server struct {
	// ctx outlives a request: an analysis that the user clicked away from will be wanted again.
	ctx    context.Context
	target Target
	mu     sync.Mutex
	cache  map[string][]byte // of the reports that take no arguments
}

// Handler serves the explorer until ctx ends.
func Handler(ctx context.Context, target Target) http.Handler {
	s := &server{ctx: ctx, target: target, cache: map[string][]byte{}}
	files, _ := fs.Sub(assets, "assets") // a valid path
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(files))
	mux.Handle("GET /api/report/{command}", s.api(s.report))
	mux.Handle("GET /api/value", s.api(s.value))
	mux.Handle("GET /api/tree", s.api(s.tree))
	return mux
}

// api serves JSON: what answer gives, or {"error": ...}.
func (s *server) api(answer func(*http.Request) ([]byte, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body []byte
		err := s.alone(func() (err error) {
			if err = r.Context().Err(); err == nil {
				body, err = answer(r)
			}
			return err
		})
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			body, _ = json.Marshal(map[string]string{"error": err.Error()}) // strings always can be
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
		_, _ = w.Write(body) // the browser may have left
	}
}

// alone runs work that reads the target, with no other running.
func (s *server) alone(work func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.target.Guard(work)
}

// report runs a command. The parameter "arg" is its argument, and any other is a flag.
func (s *server) report(r *http.Request) ([]byte, error) {
	command := r.PathValue("command")
	if !slices.Contains(commands, command) {
		return nil, fmt.Errorf("the explorer has no report %q", command)
	}
	if body, ok := s.cache[command]; ok && r.URL.RawQuery == "" {
		return body, nil
	}
	var args []string
	query := r.URL.Query()
	for name := range query {
		if name != "arg" {
			args = append(args, "--"+name+"="+query.Get(name))
		}
	}
	body, err := s.target.JSON(s.ctx, command, slices.Concat(args, []string{"--"}, query["arg"])...)
	if err == nil && r.URL.RawQuery == "" {
		s.cache[command] = body
	}
	return body, err
}
