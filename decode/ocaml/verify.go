package ocaml

import (
	"context"

	"github.com/camlscope/camlscope/decode/malloc"
	"github.com/camlscope/camlscope/decode/ocaml/internal/check"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typing"
	"github.com/camlscope/camlscope/decode/verify"
)

// Verify checks the heap and the roots for what faulty C code leaves behind. An
// error means that the checks could not run: faults are in the report. A live
// process is first copied and released.
func (t *Target) Verify(ctx context.Context) (verify.Report, error) {
	if err := t.proc.Release(ctx); err != nil {
		return verify.Report{}, err
	}
	doubts := func(ctx context.Context, units []code.Unit) ([]typing.Doubt, error) {
		return t.graph.Doubts(ctx, units)
	}
	r, err := check.Run(ctx, check.Target{Runtime: t.rt, Scope: t.names(), Locals: t.program.locals, Reachable: t.Heap, Doubts: doubts})
	if err != nil {
		return r, err
	}
	err = malloc.Verify(ctx, t.proc, &r)
	return r, err
}

// Settled reports whether [Target.Verify] can make all its checks: no thread was
// stopped in the collector or in running C code. If not, another stop may do better.
func (t *Target) Settled() bool { return check.Settled(t.rt) }

// Moving reports whether the collector may have been moving blocks when the
// process stopped. Totals are then incomplete.
func (t *Target) Moving() bool { return t.rt.Moving() }

// Filling reports whether C code may have been filling in a reachable block when the
// process stopped. Its unwritten fields may then add garbage to totals.
func (t *Target) Filling() bool { return t.rt.Filling() }
