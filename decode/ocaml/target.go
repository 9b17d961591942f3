// Package ocaml reads an OCaml program in a core file or a live process: its
// values, stacks and heap. It needs no debug information and no OCaml installation.
//
// [Open] gives a [Target], and [Target.Value] decodes an expression in it.
package ocaml

import (
	"cmp"
	"context"
	"errors"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/inspect"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/value"
)

// ErrNoRuntime is the error for a process that holds no OCaml runtime.
var ErrNoRuntime = rt.ErrNoRuntime

// A Target is an OCaml program stopped at one instant. It keeps what it has
// worked out, and is for one goroutine at a time.
type Target struct {
	program *program
	proc    *core.Process
	rt      *rt.Runtime
	debug   *inspect.Program // nil outside a debugger

	// Each area keeps its own state, in a type that its own file declares.
	analysis
	bindings
	payloads
}

// Open opens a core file, or attaches to the process with that id, which then
// stays stopped until Close.
func Open(ctx context.Context, target string, o core.Options) (*Target, error) {
	p, err := core.Open(ctx, target, o)
	if err != nil {
		return nil, err
	}
	t, err := New(p)
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return t, nil
}

// New finds the OCaml runtime in a process that is open already.
func New(p *core.Process) (*Target, error) {
	return newProgram().at(p)
}

// At returns the target at p, a later stop of the same process, which was made
// with [core.Borrowed.Previous]. It is cheap: the two share all that is known of
// code and types. Afterwards t is good only for closing.
func (t *Target) At(p *core.Process) (*Target, error) { return t.program.at(p) }

// Name returns "OCaml".
func (t *Target) Name() string { return "OCaml" }

// Process returns the process under t: its memory, threads and symbols.
func (t *Target) Process() *core.Process { return t.proc }

// Close closes the process, so that a live one runs on. Values decoded from t
// cannot be used afterwards.
func (t *Target) Close() error { return t.proc.Close() }

// Value decodes an expression such as "Server.sessions", "Server.(3).(0)",
// "0x7f3a10" or "$rax". An error is about the expression: damage in memory
// shows within the value, as nodes of kind [value.Invalid].
func (t *Target) Value(expr string, o value.Options) (value.Value, error) {
	ref, err := t.evalWith(expr, o, func(of view.Ref, i int) {
		if o.Raw || o.Type != "" {
			return
		}
		if advice := t.decoder(o).Slip(of, i); advice != "" {
			t.proc.Observer().Remarkf("%s", advice)
		}
	})
	if err != nil {
		return value.Value{}, err
	}
	// Such an address may come from a search of the garbage.
	if ref.Word.Addr().String() == expr && t.rt.Locate(ref.Word.Addr()).State == gcheap.Garbage {
		v := t.garbageDecoder(o).Decode(ref)
		v.Reason = cmp.Or(v.Reason, "garbage")
		return v, nil
	}
	if ref.Cast {
		return t.decoder(o).Decode(ref), nil
	}
	return t.solvingDecoder(o).Decode(ref), nil
}

func (t *Target) decoder(o value.Options) *view.Decoder {
	return &view.Decoder{Reader: t.rt.WholeReader(), Runtime: newPlaces(t.rt), Options: o, CustomPayload: t.customPayload, Extension: t.names().Extension, Variables: t.variables}
}
