package ocaml

import (
	"context"

	"github.com/camlscope/camlscope/decode/stack"
)

// Dump writes a snapshot as [core.Process.Dump] does, and sees that it carries
// the type files that it needs, and the bytecode file of an interpreted one.
func (t *Target) Dump(ctx context.Context, path string) error {
	if err := t.proc.Release(ctx); err != nil {
		return err
	}
	if file := t.rt.BytecodeFile(); file != "" {
		if _, err := t.proc.ReadFile(file); err != nil {
			t.proc.Observer().Notef("the snapshot will lack the bytecode program, and so its names: %v", err)
		}
	}
	// To learn which of the libraries' files a heap needs, it is analysed. Beside a
	// large one all of them are small, and the analysis would take longer than the dump.
	const largeHeap = 128 << 20
	use := func() { t.useTypes(ctx) }
	if usage, _ := t.rt.Usage(); usage.MajorUsed > largeHeap {
		use = nil
	}
	files, err := t.names().Carry(ctx, use)
	if err != nil {
		return err
	}
	return t.proc.DumpWith(ctx, path, files)
}

// useTypes asks all that reads type files. What fails here fails on the snapshot too, and says so then.
func (t *Target) useTypes(ctx context.Context) {
	_, _ = t.Stacks(ctx, stack.Options{Values: true})
	if a, err := t.Heap(ctx); err == nil {
		_, _ = a.Groups(ctx, "type")
	}
}
