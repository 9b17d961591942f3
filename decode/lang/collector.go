package lang

// A Collector reports whether the process stopped inside a garbage collection.
// Commands that read the heap of a live process then stop it again later.
type Collector interface {
	Collecting() bool
}
