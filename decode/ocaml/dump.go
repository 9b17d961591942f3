package ocaml

import "context"

// Dump writes a snapshot as [core.Process.Dump] does, and sees that it carries
// the type files of the program's own units, and the bytecode file of an interpreted one.
func (t *Target) Dump(ctx context.Context, path string) error {
	if err := t.proc.Release(ctx); err != nil {
		return err
	}
	if file := t.rt.BytecodeFile(); file != "" {
		if _, err := t.proc.ReadFile(file); err != nil {
			t.proc.Observer().Notef("the snapshot will lack the bytecode program, and so its names: %v", err)
		}
	}
	t.names().Carry()
	return t.proc.Dump(ctx, path)
}
