// Package prefetch asks the processor for memory that will soon be read. A walk
// that does so for a few dozen blocks at a time waits once for them all.
package prefetch
