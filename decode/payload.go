package decode

import (
	"github.com/camlscope/camlscope/decode/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

// payloads is what a Target knows about the C types in custom blocks.
type payloads struct{}

// customPayload decodes a custom block whose identifier is bound to a C type.
func (t *Target) customPayload(repr.Custom) (value.Value, bool) { return value.Value{}, false }
