package ocaml

import (
	"strings"

	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/sampler"
)

// Sampler returns a reader of the program's samples. See [lang.Sampled].
func (t *Target) Sampler() (lang.Sampler, error) {
	s, err := sampler.New(t.rt, t.installedModules())
	if err != nil {
		return nil, err
	}
	return s, nil
}

// installedModules returns a test for the top-level modules of libraries. Unlike
// [Target.Installed] it reads no type file, which would hold up the samples. If none
// of the program's own is at hand, it knows only the standard library.
func (t *Target) installedModules() func(module string) bool {
	own := map[string]bool{}
	units, _ := t.rt.Units() // without them, all code counts as the program's
	for _, u := range units {
		if t.names().Own(u) {
			module, _, _ := strings.Cut(repr.UnitName(u.Name), ".")
			own[module] = true
		}
	}
	return func(module string) bool {
		if len(own) > 0 {
			return !own[module]
		}
		return module == "Stdlib" || strings.HasPrefix(module, "Camlinternal")
	}
}
