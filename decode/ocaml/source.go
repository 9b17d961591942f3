package ocaml

import "github.com/camlscope/camlscope/decode/lang"

var _ lang.SourceReader = (*Target)(nil)

// Source returns the lines of a source file whose digest is the one in its .cmt.
func (t *Target) Source(file string) []string { return t.names().Source(file) }
