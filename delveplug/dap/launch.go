package dap

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/go-delve/delve/pkg/proc"
	protocol "github.com/google/go-dap"
	"golang.org/x/text/encoding/unicode"

	"github.com/camlscope/camlscope/delveplug/internal/debugger"
)

// The exception filters.
const raised, own, uncaught = "raised", "own", "uncaught"

var catchKinds = map[string]debugger.CatchKind{raised: debugger.Raised, own: debugger.Own, uncaught: debugger.Uncaught}

func (s *session) initialize(args protocol.InitializeRequestArguments) response {
	if !args.LinesStartAt1 {
		s.firstLine = 0
	}
	if !args.ColumnsStartAt1 {
		s.firstColumn = 0
	}
	s.usesURIs = args.PathFormat == "uri"
	const names = "Names of exceptions, as in: Not_found Shop.Sold_out"
	return response{message: &protocol.InitializeResponse{Body: protocol.Capabilities{
		SupportsConfigurationDoneRequest:  true,
		SupportsFunctionBreakpoints:       true,
		SupportsConditionalBreakpoints:    true,
		SupportsHitConditionalBreakpoints: true,
		SupportsDataBreakpoints:           true,
		SupportsLogPoints:                 true,
		SupportsEvaluateForHovers:         true,
		SupportsDelayedStackTraceLoading:  true,
		SupportsExceptionInfoRequest:      true,
		SupportsExceptionFilterOptions:    true,
		SupportsSteppingGranularity:       true,
		SupportTerminateDebuggee:          true,
		ExceptionBreakpointFilters: []protocol.ExceptionBreakpointsFilter{
			{Filter: raised, Label: "Raised exceptions", SupportsCondition: true, ConditionDescription: names},
			{Filter: own, Label: "Exceptions in your own code", SupportsCondition: true, ConditionDescription: names},
			{Filter: uncaught, Label: "Uncaught exceptions", Default: true, SupportsCondition: true, ConditionDescription: names},
		},
	}}}
}

// settings are the arguments of launch and attach. The second names are those of Delve's adapter.
type settings struct {
	Program     string            `json:"program"`
	Args        []string          `json:"args"`
	Cwd         string            `json:"cwd"`
	Env         map[string]string `json:"env"`
	StopOnEntry bool              `json:"stopOnEntry"`
	NoDebug     bool              `json:"noDebug"`
	Types       []string          `json:"types"`
	Connect     string            `json:"connect"`

	PID       json.Number `json:"pid"` // a process picker gives a string
	ProcessID json.Number `json:"processId"`

	Core         string `json:"core"`
	CoreFilePath string `json:"coreFilePath"`
}

func (s *session) start(raw json.RawMessage, attach bool) (response, error) {
	if s.debugger != nil || s.plain != nil {
		return response{}, errors.New("this session has a program already")
	}
	var set settings
	if err := json.Unmarshal(raw, &set); err != nil {
		return response{}, fmt.Errorf("in the debug configuration: %w", err)
	}
	c, err := s.configure(set, attach)
	if err != nil {
		return response{}, err
	}
	initialized := response{then: func() { s.event("initialized", &protocol.InitializedEvent{}) }}
	if set.NoDebug && !attach && c.Server.Stdout.File != nil {
		if err := s.preparePlain(c); err != nil {
			return response{}, err
		}
		return initialized, nil
	}
	s.debugger, err = debugger.Start(s.ctx, c)
	if err != nil {
		return response{}, err
	}
	s.stopOnEntry, s.debugger.OnTrace = set.StopOnEntry, s.log
	state, err := s.debugger.GetState()
	if err != nil {
		return response{}, err
	}
	s.pid, s.threads = state.Pid, slices.Sorted(slices.Values(threadIDs(state)))
	return initialized, nil
}

func (s *session) configure(set settings, attach bool) (c debugger.Config, err error) {
	c = debugger.Config{Addr: set.Connect, Options: s.config.Options, Types: append(set.Types, s.config.Types...)}
	c.Server.Backend, c.Server.WorkingDir = "default", set.Cwd
	inCwd := func(path string) string {
		if path == "" || filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(cmp.Or(set.Cwd, "."), path)
	}
	if set.Program != "" {
		c.Args = append([]string{inCwd(set.Program)}, set.Args...)
	}
	switch pid := cmp.Or(set.PID, set.ProcessID); {
	case set.Connect != "":
		c.Options.Exe = cmp.Or(inCwd(set.Program), c.Options.Exe)
	case set.Core != "" || set.CoreFilePath != "":
		c.Server.CoreFile = inCwd(cmp.Or(set.Core, set.CoreFilePath))
	case attach:
		n, err := pid.Int64()
		c.Server.AttachPid = int(n)
		if err != nil || n <= 0 {
			return c, errors.New(`to attach, the configuration needs "processId", "core" or "connect"`)
		}
	case set.Program == "":
		return c, errors.New(`to launch, the configuration needs "program": the path of a native executable`)
	default:
		err = s.prepareLaunch(&c, set.Env)
	}
	return c, err
}

// prepareLaunch gives the program its environment, and sends its output to the editor.
func (s *session) prepareLaunch(c *debugger.Config, env map[string]string) (err error) {
	for name, text := range env { // Delve passes on its own environment, and takes no other
		if err := os.Setenv(name, text); err != nil {
			return fmt.Errorf("in env: %w", err)
		}
	}
	c.Args[0], err = filepath.Abs(c.Args[0])
	if err != nil {
		return err
	}
	c.Server.Stdout, err = s.pipe("stdout")
	if err != nil {
		return err
	}
	c.Server.Stderr, err = s.pipe("stderr")
	return err
}

func (s *session) pipe(category string) (proc.OutputRedirect, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return proc.OutputRedirect{}, err
	}
	s.pipes = append(s.pipes, r)
	s.outputs.Go(func() {
		// The decoder keeps a character whole when a read ends inside it.
		_, _ = io.Copy(outputWriter{s, category}, unicode.UTF8.NewDecoder().Reader(r)) // it ends with the program
	})
	return proc.OutputRedirect{File: w}, nil
}

type outputWriter struct {
	session  *session
	category string
}

func (w outputWriter) Write(b []byte) (int, error) {
	w.session.output(w.category, string(b))
	return len(b), nil
}

// disconnect ends the session. Unless the editor says which, a program that was
// launched ends with it, and one that was attached to runs on.
func (s *session) disconnect(terminate *bool) (response, error) {
	s.over = true
	if s.plain != nil {
		s.endPlain(terminate == nil || *terminate)
	}
	if s.debugger == nil {
		return response{}, nil
	}
	s.halt()
	switch {
	case terminate == nil:
		return response{}, s.debugger.Release()
	case *terminate:
		return response{}, s.debugger.End(true)
	}
	return response{}, errors.Join(s.handOverOutput(), s.debugger.Leave())
}

// handOverOutput keeps a program that outlives the session from dying at its next write,
// as it would if nothing read its pipes. A process that ends with it drops what it writes.
func (s *session) handOverOutput() (err error) {
	for _, pipe := range s.pipes {
		drain := exec.Command("cat") //nolint:noctx // it must outlive this process
		drain.Stdin = pipe
		err = errors.Join(err, drain.Start())
	}
	return err
}
