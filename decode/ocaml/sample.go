package ocaml

import (
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/sampler"
)

var _ lang.Sampled = (*Target)(nil)

// Sampler returns a reader of the program's samples. See [lang.Sampled].
func (t *Target) Sampler() (lang.Sampler, error) {
	s, err := sampler.New(t.rt)
	if err != nil {
		return nil, err
	}
	return s, nil
}
