package lang

// A SourceReader reads the source that a program was built from.
type SourceReader interface {
	// Source returns the lines of a file, named as in a frame. It returns nil
	// unless the file is at hand and is known to be the one that was compiled.
	Source(file string) []string
}
