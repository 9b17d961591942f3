// Package ptrace stops, starts and inspects the threads of a live Linux process.
// All requests about one tracee must come from one thread: see OnTracerThread.
package ptrace
