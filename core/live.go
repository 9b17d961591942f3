package core

import (
	"context"
	"errors"
)

func (p *Process) attach(context.Context, int) error { return errors.ErrUnsupported }

// Live reports whether the target is a process rather than a file.
func (p *Process) Live() bool { return false }

// Release copies the memory that a live process uses and lets it run on.
func (p *Process) Release(context.Context) error { return nil }
