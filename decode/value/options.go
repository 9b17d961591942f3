package value

// Options say how a runtime evaluates an expression and decodes its value. The
// zero value is ready to use.
type Options struct {
	// Thread is the id of the thread whose registers an expression reads.
	// Zero means the first, which is the crashing one if there is one.
	Thread int
	// Type is a type hint, in the syntax of the runtime's language.
	Type string
	// Raw shows memory as it is, block by block, with no guess and no type.
	Raw bool
	// Thorough checks the whole of a collection before guessing what it is.
	// Otherwise a guess rests on the first ten thousand elements.
	Thorough bool
}
