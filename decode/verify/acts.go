package verify

// The kinds of fault that show in what a thread does, and not in what memory holds.
const (
	NoLock             Kind = "no-lock"             // C code uses the runtime or the heap without the runtime's lock
	UnregisteredThread Kind = "unregistered-thread" // on a thread that the runtime does not know
	Noalloc            Kind = "noalloc"             // a function that promised not to allocate or raise does
	Unfilled           Kind = "unfilled"            // the collector can reach fields that were never set
	Overrun            Kind = "overrun"             // an access lies past the end of its block
)
