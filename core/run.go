package core

import (
	"cmp"
	"context"
	"os"
	"os/exec"

	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/tracer"
)

// An Outcome is how a supervised program ended.
type Outcome struct {
	// Status is its exit status or, as in a shell, 128 plus the number of the
	// signal that killed it.
	Status int
	// Signal is the signal that killed it, if one did.
	Signal *Signal
	// Crash is a copy of the process as it was when it took a signal that dumps
	// core, such as SIGSEGV or SIGABRT; otherwise nil. The caller closes it.
	Crash *Process
}

// Run starts cmd and supervises it until it ends. The program behaves as it
// would alone: it gets every signal, and those that it handles do not count as
// crashes. Its threads and the programs that it execs are followed; the
// processes that it forks are not. Signals that arrive on forward, which may be
// nil, are sent to it.
//
// If the program ran but its crash could not be copied, Run returns both its
// outcome and an error.
func Run(cmd *exec.Cmd, forward <-chan os.Signal, o Options) (Outcome, error) {
	var crash *Process
	var copyErr error
	onCrash := func(t *tracer.Thread, culprit Thread) {
		if t.PID == cmd.Process.Pid {
			crash, copyErr = copyCrash(t, culprit, o)
		}
	}
	end, err := tracer.Run(cmd, tracer.Options{Forward: forward, Crash: onCrash})
	return Outcome{Status: end.Status, Signal: end.Signal, Crash: crash}, cmp.Or(err, copyErr)
}

func copyCrash(t *tracer.Thread, culprit Thread, o Options) (*Process, error) {
	others, err := t.StopOthers()
	if err != nil {
		return nil, err
	}
	return newProcess(o, func(p *Process) error {
		p.arch, p.pid, p.threads = machine.HostArch(), t.PID, append([]Thread{culprit}, others...)
		if err := p.loadLive(p.threads[0].ID, func() {}); err != nil {
			return err
		}
		return p.Release(context.Background()) // there is no second chance, so nothing cancels this
	})
}
