package crash

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/cmd/internal/command/inspect"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/tracer"
)

// withBacktraces returns the environment with OCaml's recording of backtraces
// turned on, unless the user has chosen. By the time that an exception is known
// to be uncaught, its stack is gone, and a breakpoint on every raise would be slow.
func withBacktraces() []string {
	const name = "OCAMLRUNPARAM"
	settings, set := os.LookupEnv(name)
	if !set {
		settings = os.Getenv("CAMLRUNPARAM") // which the runtime reads only in that case
	}
	if slices.ContainsFunc(strings.Split(settings, ","), func(s string) bool { return strings.HasPrefix(s, "b") }) {
		return os.Environ()
	}
	return append(os.Environ(), name+"="+strings.TrimSuffix("b,"+settings, ","))
}

// uncaughtStatus is how an OCaml program exits when nothing catches an exception.
const uncaughtStatus = 2

// keepUncaught looks at a thread that is exiting for an exception that nothing caught.
func (r *runner) keepUncaught(t *tracer.Thread, status int, fault *core.Thread) {
	if status != uncaughtStatus || r.uncaught != nil {
		return
	}
	// Its failures go unsaid: any program may exit with this status.
	options := r.session.Options()
	options.Observer = core.Observer{}
	p, err := core.Borrow(core.Borrowed{Arch: machine.HostArch(), PID: t.PID, Threads: []core.Thread{t.State()}}, options)
	if err != nil {
		return
	}
	defer p.Close()
	target, err := ocaml.New(p)
	if err != nil {
		return
	}
	exception, ok := target.Uncaught(fault)
	if !ok {
		return
	}
	r.uncaught = &uncaughtReport{Status: status, Exception: exception}
	if r.output == "" {
		return
	}
	r.uncaught.copied, err = r.copyProcess(t.PID, p.Threads())
	if err != nil {
		r.session.Notef("no snapshot: %v", err)
	}
}

func (r *runner) reportUncaught(ctx context.Context) uncaughtReport {
	report := *r.uncaught
	if report.copied != nil {
		defer report.copied.Close()
		report.Snapshot = r.save(ctx, report.copied)
	}
	return report
}

type uncaughtReport struct {
	Status    int             `json:"status"`
	Exception stack.Exception `json:"exception"`
	Snapshot  string          `json:"snapshot,omitempty"`

	copied *core.Process
}

func (r uncaughtReport) ExitStatus() int { return r.Status }

func (r uncaughtReport) WriteText(p *render.Page) {
	e := r.Exception
	p.Printf("%s\n", render.Red("The program was ended by an uncaught exception: "+cmp.Or(e.Text, "unknown")))
	if len(e.Frames) > 0 {
		p.Printf("\nIt was raised here:\n")
	}
	inspect.WriteTrace(p, e.Trace)
	writeSnapshot(p, r.Snapshot)
}
