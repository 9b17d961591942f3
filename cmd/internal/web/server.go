// Package web is the explorer: a page, served from the binary itself, over the
// same reports as the command line. It has no wording of its own for them: see
// [render.Document].
package web

import (
	"context"
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"slices"
	"sync"

	"github.com/camlscope/camlscope/cmd/internal/command/inspect"
	"github.com/camlscope/camlscope/cmd/internal/recording"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/tinyactor"
)

//go:embed assets
var assets embed.FS

type server struct {
	// ctx outlives a request: an analysis that the user clicked away from will be wanted again.
	ctx     context.Context
	target  *Target // nil when a profile is shown
	profile *recording.Profile
	mu      sync.Mutex
	cache   map[string]json.RawMessage // of the reports that take no arguments
	growth  *growth                    // made on first use
	top     []heap.Entry               // likewise: the top level of the dominator tree
	traces  []traces                   // likewise
}

// newMux returns a mux that serves the page itself.
func newMux() *http.ServeMux {
	files, _ := fs.Sub(assets, "assets") // a valid path
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(files))
	return mux
}

// Handler serves the explorer of a target until ctx ends.
func Handler(ctx context.Context, target *Target) http.Handler {
	s := &server{ctx: ctx, target: target, cache: map[string]json.RawMessage{}}
	mux := newMux()
	mux.Handle("GET /api/about", api(s, s.about))
	mux.Handle("GET /api/report/{command}", api(s, s.report))
	mux.Handle("GET /api/page/{command}", api(s, s.page))
	mux.Handle("GET /api/function", api(s, s.function))
	mux.Handle("GET /api/resident", api(s, s.residentPart))
	mux.Handle("GET /api/words", api(s, s.words))
	mux.Handle("GET /api/value", api(s, s.value))
	mux.Handle("GET /api/locate", api(s, s.locate))
	mux.HandleFunc("GET /api/export", s.export)
	mux.Handle("GET /api/tree", api(s, s.tree))
	mux.Handle("GET /api/flame/memory", api(s, s.retainedFlame))
	if target.earlier != nil {
		mux.Handle("GET /api/flame/growth", api(s, s.growthFlame))
	}
	return mux
}

// ProfileHandler serves the explorer of a recorded profile.
func ProfileHandler(ctx context.Context, name string, p *recording.Profile) http.Handler {
	s := &server{ctx: ctx, profile: p}
	mux := newMux()
	mux.Handle("GET /api/about", api(s, func(*http.Request) (about, error) {
		return about{Name: name, Views: []string{"profile"}, Home: "profile", Survivors: p.Event == recording.Alloc}, nil
	}))
	mux.Handle("GET /api/flame/profile", api(s, s.profileFlame))
	return mux
}

// api serves JSON: what answer gives, or {"error": ...}.
func api[T any](s *server, answer func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body []byte
		err := s.alone(func() error {
			if err := r.Context().Err(); err != nil {
				return err
			}
			result, err := answer(r)
			if err == nil {
				body, err = json.Marshal(result)
			}
			return err
		})
		if err != nil {
			refuse(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body) // the browser may have left
	}
}

func refuse(w http.ResponseWriter, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusUnprocessableEntity)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": err.Error()}) // the browser may have left
}

// alone runs work that reads the target, with no other running.
func (s *server) alone(work func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.target == nil {
		return work()
	}
	return s.target.guard(work)
}

// about is what the page needs to know before it shows anything.
type about struct {
	Name string `json:"name"`
	// Views lists those that apply, and Home is the one to open on.
	Views []string `json:"views"`
	Home  string   `json:"home"`
	// Reports lists the commands that only some runtimes have.
	Reports []string `json:"reports"`
	// Missing says what the target lacks, and Notes holds the other notes on it so far.
	Missing []string `json:"missing"`
	Notes   []string `json:"notes"`
	// Help lists the forms of expressions.
	Help string `json:"help,omitempty"`
	// Survivors says that a profile also has what survived a collection.
	Survivors bool `json:"survivors,omitempty"`
}

func has[Capability any](runtime lang.Runtime) bool {
	_, ok := runtime.(Capability)
	return ok
}

func (s *server) about(*http.Request) (about, error) {
	t, runtime := s.target, s.target.session.Runtime()
	a := about{Name: t.name, Home: "overview", Missing: t.session.Partial(), Notes: t.generalNotes(), Help: inspect.ExpressionHelp}
	a.Views = []string{"overview", "value", "stacks", "function", "resident"}
	if has[lang.HeapAnalyzer](runtime) {
		a.Views = append(a.Views, "memory", "histogram", "search")
	}
	if has[lang.Verifier](runtime) {
		a.Views = append(a.Views, "verify")
	}
	if has[lang.TaskLister](runtime) {
		a.Views = append(a.Views, "tasks")
	}
	if has[lang.Explainer](runtime) {
		a.Reports = append(a.Reports, "explain")
	}
	if has[lang.TypeSurveyor](runtime) {
		a.Reports = append(a.Reports, "types")
	}
	if has[*tinyactor.VM](runtime) {
		a.Reports = append(a.Reports, "actors")
	}
	if t.earlier != nil {
		a.Name, a.Views, a.Home = t.earlier.name+" → "+t.name, append(a.Views, "growth"), "growth"
		for _, reason := range t.earlier.session.Partial() {
			a.Missing = append(slices.Clip(a.Missing), t.earlier.name+": "+reason)
		}
	}
	return a, nil
}
