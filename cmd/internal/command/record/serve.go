package record

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"github.com/google/pprof/profile"
	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/command/memory"
	"github.com/camlscope/camlscope/cmd/internal/listen"
	"github.com/camlscope/camlscope/cmd/internal/recording"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/sample"
)

const profiles = `  /debug/pprof/profile?seconds=30   time on a processor
  /debug/pprof/wall?seconds=30      all time of all threads
  /debug/pprof/allocs?seconds=10    bytes allocated during that time
  /debug/pprof/heap                 retained memory, by path
`

// Serve is the serve command.
var Serve = &cli.Command{
	Name:    "serve",
	Args:    "PID",
	Summary: "Offer a running program's profiles over HTTP, as Go programs do",
	Help: `Serve pprof profiles of a process until it ends, for "go tool pprof URL",
Pyroscope or Parca:

` + profiles + `
It takes one recording at a time, and refuses a second with status 429. The heap
profile pauses the process, so the last one is served again until
--heap-interval has passed. Profiles hold names and sizes, and no contents of
memory. There is no login.`,
	Examples:   []string{"serve 4242", "serve 4242 --listen 0.0.0.0:6060 --heap-interval 10m"},
	Standalone: true, NoReport: true,
	Flags: serveFlags,
}

func serveFlags(flags *pflag.FlagSet) cli.Action {
	server := listen.Server{
		Path: "/debug/pprof/", Hint: "Try: go tool pprof ADDRESS, with profile, wall, allocs or heap added. Ctrl-C stops it.", AnyHost: true,
		Warning: "Whoever can reach this port can read the program's names, and have it sampled and paused.",
	}
	server.Flag(flags, "127.0.0.1:6060")
	p := &profiler{}
	flags.DurationVar(&p.maxDuration, "max-duration", 2*time.Minute, "refuse a recording longer than `TIME`")
	flags.DurationVar(&p.heapInterval, "heap-interval", time.Minute, "pause the process for a heap profile at most once in `TIME`")
	opener := cli.OpenFlags(flags)
	return func(ctx context.Context, s *cli.Session, args []string) (render.Report, error) {
		pid, err := parsePID(args[0])
		if err := errors.Join(err, server.Check()); err != nil {
			return nil, err
		}
		if p.maxDuration < time.Second || p.heapInterval < 0 {
			return nil, cli.Usagef("--max-duration wants 1s or more, and --heap-interval 0s or more")
		}
		p.session = opener(s)
		p.options = recording.Options{Guard: p.guardStop, Open: p.session.Options()}
		p.options.Open.Observer = core.Observer{} // each recording would repeat its notes
		return nil, p.serve(ctx, &server, pid)
	}
}

// A profiler answers requests for the profiles of one process.
type profiler struct {
	session                   *cli.Session
	pid                       int
	options                   recording.Options
	maxDuration, heapInterval time.Duration

	recording sync.Mutex // a second recording is refused, not queued
	// stopping is held while any thread is stopped, since a thread can have only one tracer.
	// Nothing else waits for a turn: a scraper records without a break, and asks for the heap meanwhile.
	stopping sync.Mutex

	heapMu  sync.Mutex
	heap    *profile.Profile
	heapErr error
	heapAt  time.Time
}

func (p *profiler) serve(ctx context.Context, server *listen.Server, id int) error {
	target, err := sample.Attach(id, p.options.Open)
	if err != nil {
		return err
	}
	// Reading it once shows at the start that we may.
	_, err = target.Reload(false)
	if err := errors.Join(err, target.Close()); err != nil {
		return err
	}
	p.pid = target.PID()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		// Its id may be given to another process, which is not ours to serve.
		for ctx.Err() == nil && !target.Exited() {
			time.Sleep(250 * time.Millisecond)
		}
		cancel()
	}()
	if err := server.Run(ctx, p.session, p.routes(ctx)); err != nil {
		return err
	}
	if target.Exited() {
		p.session.Notef("process %d has ended", p.pid)
	}
	return nil
}

func (p *profiler) routes(ctx context.Context) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.RedirectHandler("/debug/pprof/", http.StatusFound))
	mux.HandleFunc("GET /debug/pprof/{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintf(w, "Profiles of process %d:\n\n%s", p.pid, profiles)
	})
	mux.HandleFunc("GET /debug/pprof/{name}", func(w http.ResponseWriter, r *http.Request) {
		switch name := r.PathValue("name"); name {
		case "profile":
			p.record(w, r, recording.CPU, 30*time.Second)
		case "wall":
			p.record(w, r, recording.Wall, 30*time.Second)
		case "allocs":
			p.record(w, r, recording.Alloc, 10*time.Second)
		case "heap":
			p.retained(ctx, w)
		default:
			refuse(w, http.StatusNotFound, fmt.Errorf("there is no profile %q; there are profile, wall, allocs and heap", name))
		}
	})
	return mux
}

// refuse answers in the form that pprof shows to its user.
func refuse(w http.ResponseWriter, status int, err error) {
	w.Header().Set("X-Go-Pprof", "1")
	http.Error(w, err.Error(), status)
}

func sendProfile(w http.ResponseWriter, data []byte, err error) {
	if err != nil {
		refuse(w, http.StatusInternalServerError, err)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = w.Write(data) // the client may have left
}

// guardStop is called before a recording stops threads, and its result once they run again.
func (p *profiler) guardStop() (done func()) {
	p.stopping.Lock()
	allowSuspension := cli.PutOffSuspension()
	return func() {
		allowSuspension()
		p.stopping.Unlock()
	}
}

func (p *profiler) record(w http.ResponseWriter, r *http.Request, event recording.Event, usual time.Duration) {
	options := p.options
	options.Event, options.Duration = event, min(usual, p.maxDuration)
	if r.URL.Query().Has("seconds") {
		seconds, err := strconv.ParseFloat(r.URL.Query().Get("seconds"), 64)
		inRange := seconds >= 0.01 && seconds <= p.maxDuration.Seconds()
		if err != nil || !inRange {
			refuse(w, http.StatusBadRequest, fmt.Errorf("seconds must be a number above 0 and up to %g; see --max-duration", p.maxDuration.Seconds()))
			return
		}
		options.Duration = time.Duration(seconds * float64(time.Second))
	}
	if !p.recording.TryLock() {
		w.Header().Set("Retry-After", "10")
		refuse(w, http.StatusTooManyRequests, errors.New("another recording is under way; try again when it has ended"))
		return
	}
	var out bytes.Buffer
	recorded, err := recording.Record(r.Context(), p.pid, options)
	p.recording.Unlock()
	if err == nil {
		err = recorded.WritePprof(&out)
	}
	sendProfile(w, out.Bytes(), err)
}

// retained serves the heap profile. It is finished even if its client leaves, and
// a failure is kept like a result: either way the process has been paused.
func (p *profiler) retained(ctx context.Context, w http.ResponseWriter) {
	p.heapMu.Lock()
	if p.heapAt.IsZero() || time.Since(p.heapAt) >= p.heapInterval {
		p.heap, p.heapErr = p.takeHeap(ctx)
		p.heapAt = time.Now()
		debug.FreeOSMemory() // the analysis is as large as the heap, and the next is far off
	}
	var out bytes.Buffer
	err := p.heapErr
	if err == nil {
		// Parca files a profile under its own time, and adds up those that have the same.
		p.heap.TimeNanos = time.Now().UnixNano()
		err = p.heap.Write(&out)
	}
	w.Header().Set("Age", strconv.Itoa(int(time.Since(p.heapAt).Seconds())))
	p.heapMu.Unlock()
	sendProfile(w, out.Bytes(), err)
}

// copyProcess returns a session on a copy of the process, which runs again by then.
func (p *profiler) copyProcess(ctx context.Context) (*cli.Session, error) {
	p.stopping.Lock()
	defer p.stopping.Unlock()
	s, err := p.session.Open(ctx, strconv.Itoa(p.pid))
	if err != nil {
		return nil, err
	}
	if err := s.Process().Release(ctx); err != nil {
		return nil, errors.Join(err, s.Process().Close())
	}
	return s, nil
}

func (p *profiler) takeHeap(ctx context.Context) (*profile.Profile, error) {
	s, err := p.copyProcess(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Process().Close()
	var out bytes.Buffer
	err = s.Guard(func() error {
		_, tree, err := memory.Dominators(ctx, s, "the heap profile")
		if err != nil {
			return err
		}
		return tree.WriteProfile(ctx, &out)
	})
	if err != nil {
		return nil, err
	}
	return profile.Parse(&out)
}
