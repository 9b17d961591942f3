// Package mapped survives reading a mapped file that was cut short, which would
// otherwise end the program with SIGBUS.
package mapped

import (
	"errors"
	"runtime/debug"
)

// ErrFault says that mapped memory could not be read.
var ErrFault = errors.New("a file that was open can no longer be read")

// Catch runs f, and returns ErrFault if it faults, or [Parallel] work under it does.
// If that calls [Abort] instead, Catch returns the error given.
func Catch(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case aborted:
			err = cause.error
		case interface{ Addr() uintptr }: // as the runtime reports a fault
			err = ErrFault
		default:
			panic(cause)
		}
	}()
	return f()
}

type aborted struct{ error }

// Abort ends the work under the nearest [Catch], which returns err.
func Abort(err error) { panic(aborted{err}) }

// Parallel runs work for each number below n, all at once, and waits. A fault in
// one becomes a panic here, at once, since the others may be waiting for it.
func Parallel(n int, work func(i int)) {
	ended := make(chan error, n)
	for i := range n {
		go func() {
			ended <- Catch(func() error {
				work(i)
				return nil
			})
		}()
	}
	for range n {
		if err := <-ended; err != nil {
			Abort(err)
		}
	}
}
