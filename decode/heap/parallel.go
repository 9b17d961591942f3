package heap

import (
	"context"
	"runtime"
	"sync"

	"github.com/camlscope/camlscope/internal/mapped"
)

// workers returns how many goroutines share a job. More would only wait for memory.
// GOMAXPROCS can change at any time, and arrays are sized by this, so it is read once.
var workers = sync.OnceValue(func() int { return min(runtime.GOMAXPROCS(0), 8) })

// parallel runs work once for each worker, all at the same time.
func parallel(work func(worker int)) { mapped.Parallel(workers(), work) }

// together runs independent jobs at the same time.
func together(jobs ...func()) { mapped.Parallel(len(jobs), func(i int) { jobs[i]() }) }

// interrupted reports whether ctx is done, looking only now and then in a loop over i.
func interrupted[T int | node](ctx context.Context, i T) bool {
	return i%(1<<18) == 0 && ctx.Err() != nil
}
