package malloc

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/verify"
)

// Verify adds to a report the damage in the arenas of p, or why they cannot be checked.
func Verify(ctx context.Context, p *core.Process, r *verify.Report) error {
	h, err := Walk(ctx, p, []Range{{End: math.MaxInt64}}) // a chunk with its own mapping has no neighbour to harm
	if err != nil {
		if ctx.Err() == nil && !errors.Is(err, ErrOtherAllocator) {
			r.Notes = append(r.Notes, "malloc's heap was not checked: "+err.Error())
		}
		return ctx.Err()
	}
	if h.Busy && len(h.Damage) > 0 {
		r.Skipped = append(r.Skipped, fmt.Sprintf("malloc's heap, because a thread may be half way through malloc or free (%s)", h.Damage[0].Message))
		return nil
	}
	var groups verify.Groups
	for _, d := range h.Damage {
		cause := "C code used a chunk after it had freed it."
		if d.Unwalked > 0 {
			cause = "C code wrote past the end of the chunk before."
		}
		groups.Add(verify.Error, verify.BadMalloc, cause, d.Addr, func(f *verify.Finding) { describe(f, d, cause) })
	}
	r.Merge(groups.Findings())
	return nil
}

func describe(f *verify.Finding, d Damage, cause string) {
	f.Message, f.Cause = d.Message, cause
	f.Fix = "Build the stubs with -fsanitize=address, or run under valgrind, to see the write as it happens."
	if d.Before.Addr != 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("the chunk before it, at %v, has room for %d bytes", d.Before.Addr, d.Before.Usable()))
	}
	if d.Unwalked > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("the %d bytes of the arena that follow were not checked", d.Unwalked))
	}
}
