package recording

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/lang"
)

// A program is what the process runs, until it loads a library or calls exec.
type program struct {
	path     string
	unwinder *unwind.Unwinder
	sampler  lang.Sampler
	runtime  lang.Runtime // nil if the sampler reads native frames alone
	why      error        // says why that is
	starting bool         // a runtime is there, but has not started
	reloadAt time.Time
}

func detect(p *core.Process) program {
	u := unwind.New(p)
	prog := program{path: p.Executable().Path, unwinder: u, sampler: lang.NativeSampler(p)}
	detectors := decode.Detectors()
	// An embedded runtime's library is there before its first state is. OCaml's probe always passes.
	prog.starting = slices.ContainsFunc(detectors[1:], func(d lang.Detector) bool { return d.Probe(p) })
	for runtime, err := range lang.Detect(p, detectors) {
		if err != nil {
			prog.why = err
			continue
		}
		sampled, ok := runtime.(lang.Sampled)
		if !ok {
			prog.why, prog.starting = fmt.Errorf("%s cannot be sampled", runtime.Name()), false
			continue
		}
		sampler, err := sampled.Sampler()
		if err != nil {
			prog.why, prog.starting = err, true
			continue
		}
		prog.sampler, prog.runtime, prog.why, prog.starting = sampler, runtime, nil, false
		break
	}
	return prog
}

func (prog *program) notes() []string {
	if prog.runtime != nil {
		return nil
	}
	return []string{fmt.Sprintf("only native frames were read: %v", prog.why)}
}

// load reads the process for the first time. One that has just been started is
// given a while to start its runtime; a later start is caught by reloadIfDue.
func (r *recorder) load(ctx context.Context) error {
	patience := 200 * time.Millisecond
	if r.Event == Alloc { // which cannot do without the runtime
		patience = 30 * time.Second
	}
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := r.reload()
		switch {
		case r.Starting && r.program.runtime != nil:
			return r.reload() // its libraries may have been loading when its mappings were read
		case !r.Starting || ctx.Err() != nil || time.Now().After(deadline):
			return err
		case r.target.Exited():
			return errors.New("the program ended before it could be sampled")
		}
		time.Sleep(pause)
	}
}

// reload detects the runtime anew if the process's modules have changed.
func (r *recorder) reload() error {
	for r.sites.nameOne(&r.program) {
	}
	replaced, err := r.target.Reload(r.program.starting)
	if replaced {
		r.program = detect(r.target.Process())
		r.sites.forget()
	}
	return err
}

// reloadIfDue reloads when there is reason to, but spends little of the time on that.
func (r *recorder) reloadIfDue(now time.Time) {
	const restFactor = 100
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.suspect && r.program.runtime != nil || now.Before(r.program.reloadAt) {
		return
	}
	r.target.Focus(nil)
	began := time.Now()
	_ = r.reload() // the process may be in exec, or ending; what was loaded last still serves
	r.suspect, r.program.reloadAt = false, now.Add(min(restFactor*time.Since(began), time.Second))
}
