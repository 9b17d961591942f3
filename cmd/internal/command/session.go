package command

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
)

// Streams are a program's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// A Runtime reads the values of one language. Each command asks, through
// [runtimeAs], for whatever more it needs.
type Runtime interface {
	// Name returns the runtime's name as a person writes it, such as "OCaml".
	Name() string
	Value(expr string, o value.Options) (value.Value, error)
}

// A Session runs commands on one stopped process, and keeps what they have
// worked out. It is for one goroutine at a time.
type Session struct {
	streams Streams
	status  *statusLine
	options core.Options // from the flags, for each target that is opened
	thread  int          // from --thread
	types   typeFlags

	proc    *core.Process // nil for a command that has no TARGET
	runtime Runtime       // nil until a command needs it
}

// NewSession returns a session without a target.
func NewSession(streams Streams) *Session {
	s := &Session{streams: streams, status: newStatusLine(streams.Err)}
	s.options.Observer = core.Observer{Note: s.status.note, Progress: s.status.progress}
	return s
}

// Observer returns the observer that shows notes and progress as commands do.
func (s *Session) Observer() core.Observer { return s.options.Observer }

// Use makes p the target, and forgets all about the previous one. The caller
// closes p. The runtime, if nil, is detected when a command first needs it.
func (s *Session) Use(p *core.Process, runtime Runtime) { s.proc, s.runtime = p, runtime }

// open returns a session like s on another target. The caller closes its process.
func (s *Session) open(ctx context.Context, target string) (*Session, error) {
	p, err := core.Open(ctx, target, s.options)
	if err != nil {
		return nil, err
	}
	other := *s
	other.Use(p, nil)
	for _, reason := range p.Partial() {
		s.notef("results are partial: %s", reason)
	}
	return &other, nil
}

// keepTarget readies the target for a long stay: a live process is copied and runs on.
func (s *Session) keepTarget(ctx context.Context) error {
	if _, err := runtimeAs[Runtime](s, "reading values"); err != nil {
		return err
	}
	return s.proc.Release(ctx)
}

// partial says why memory is missing from the target, if there is one.
func (s *Session) partial() []string {
	if s.proc == nil {
		return nil
	}
	return s.proc.Partial()
}

// notef tells the user something on standard error.
func (s *Session) notef(format string, args ...any) { s.Observer().Notef(format, args...) }

// valueOptions returns what the flags that all commands share say about values.
func (s *Session) valueOptions() value.Options { return value.Options{Thread: s.thread} }

// runtimeAs returns the target's runtime as an I, or says that what the command
// wants, such as "actors", does not apply to it.
func runtimeAs[I any](s *Session, what string) (I, error) {
	var none I
	if s.runtime == nil {
		runtime, err := detectRuntime(s.proc)
		if err != nil {
			return none, err
		}
		s.runtime = runtime
	}
	if err := s.types.apply(s.runtime); err != nil {
		return none, err
	}
	able, ok := s.runtime.(I)
	if !ok {
		return none, fmt.Errorf("%s does not apply to this target, which runs %s", what, s.runtime.Name())
	}
	return able, nil
}

// report runs a command on the session's target, and returns its report unwritten.
func (s *Session) report(ctx context.Context, name string, args ...string) (Report, error) {
	c := lookup(name)
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	action := c.Flags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if err := checkArgs(strings.TrimPrefix(c.Args, "TARGET"), flags.Args()); err != nil {
		return nil, err
	}
	return action(ctx, s, flags.Args())
}
