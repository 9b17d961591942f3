package cli

import (
	"context"
	"io"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// Streams are a program's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// A Session runs commands on one stopped process, and keeps what they have
// worked out. It is for one goroutine at a time.
type Session struct {
	Streams Streams

	table   []Group
	status  *render.Status
	options core.Options // from the flags, for each target that is opened
	thread  int          // from --thread
	types   typeFlags

	proc      *core.Process  // nil for a command that has no TARGET
	runtime   lang.Runtime   // nil until a command needs it
	runtimes  []lang.Runtime // all of them, once they have been asked for
	picked    string         // the value of --runtime for which runtime was found
	noRuntime error          // why none was found
	fault     error          // see Guard
}

// NewSession returns a session without a target.
func NewSession(table []Group, streams Streams) *Session {
	s := &Session{Streams: streams, table: table, status: render.NewStatus(streams.Err)}
	s.options.Observer = core.Observer{Note: s.status.Note, Progress: s.status.Progress}
	return s
}

// WithStreams returns a session like s that writes elsewhere.
func (s *Session) WithStreams(streams Streams) *Session {
	other := NewSession(s.table, streams)
	other.thread, other.types, other.proc, other.runtime = s.thread, s.types, s.proc, s.runtime
	return other
}

// WithNotes returns a session like s that hands its notes and remarks, and those of
// the targets that it opens, to two functions. See [core.Observer].
func (s *Session) WithNotes(note, remark func(string)) *Session {
	other := *s
	other.options.Observer.Note, other.options.Observer.Remark = note, remark
	return &other
}

// Process returns the target, or nil for a command that has none.
func (s *Session) Process() *core.Process { return s.proc }

// Runtime returns the runtime that [As] has found, or nil.
func (s *Session) Runtime() lang.Runtime { return s.runtime }

// Options returns what the flags say about opening a target.
func (s *Session) Options() core.Options { return s.options }

// Thread returns the ID of the selected thread, or 0.
func (s *Session) Thread() int { return s.thread }

// SelectThread does as --thread does.
func (s *Session) SelectThread(id int) { s.thread = id }

// Observer returns the observer that shows notes and progress as commands do.
func (s *Session) Observer() core.Observer { return s.options.Observer }

// Use makes p the target, and forgets all about the previous one. The caller
// closes p. The runtime, if nil, is detected when a command first needs it.
func (s *Session) Use(p *core.Process, runtime lang.Runtime) {
	s.proc, s.runtime, s.runtimes, s.picked, s.noRuntime, s.fault = p, runtime, nil, "", nil, nil
}

// KeepTarget readies the target for a long stay: a live process is copied and runs on.
func (s *Session) KeepTarget(ctx context.Context) error {
	if _, err := As[lang.Runtime](s, "reading values"); err != nil {
		return err
	}
	return s.proc.Release(ctx)
}

// Partial says why memory is missing from the target, if there is one.
func (s *Session) Partial() []string {
	if s.proc == nil {
		return nil
	}
	return s.proc.Partial()
}

// Say writes a message on standard error.
func (s *Session) Say(text string) { s.status.Say(text) }

// Notef tells the user something about the command, on standard error.
func (s *Session) Notef(format string, args ...any) { s.Observer().Remarkf(format, args...) }

// ValueOptions returns what the flags that all commands share say about values.
func (s *Session) ValueOptions() value.Options { return value.Options{Thread: s.thread} }

// Report runs a command on the session's target, and returns its report unwritten.
func (s *Session) Report(ctx context.Context, name string, args ...string) (render.Report, error) {
	c := s.lookup(name)
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	action := c.Flags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if err := CheckArgs(c.argsInSession(), flags.Args()); err != nil {
		return nil, err
	}
	return action(ctx, s, flags.Args())
}
