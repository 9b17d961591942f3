package heap

import (
	"context"
	"runtime"
	"sync"
)

// workers returns how many goroutines share a job. More would only wait for memory.
func workers() int { return min(runtime.GOMAXPROCS(0), 8) }

// parallel runs work once for each worker, all at the same time.
func parallel(work func(worker int)) {
	var wg sync.WaitGroup
	for worker := range workers() {
		wg.Go(func() { work(worker) })
	}
	wg.Wait()
}

// together runs two independent jobs at the same time.
func together(one, other func()) {
	var wg sync.WaitGroup
	wg.Go(other)
	one()
	wg.Wait()
}

// interrupted reports whether ctx is done, looking only now and then in a loop over i.
func interrupted[T int | node](ctx context.Context, i T) bool {
	return i%(1<<18) == 0 && ctx.Err() != nil
}
