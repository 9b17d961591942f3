package code

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// CheckBuild refuses an executable that was rebuilt since the target ran it.
//
// Without a build id, a core shows little of its executable but the sizes, and a
// small edit changes none. But the linker records the digests of every unit in
// writable data, which a core has. Whatever cannot be read passes.
func (r *Index) CheckBuild() error {
	s, ok := r.Lookup("caml_globals_map")
	if !ok {
		return nil
	}
	_, _, hasID := s.Module.Section(".note.gnu.build-id")
	data, start, _ := s.Module.Section(".data")
	if hasID || uint64(s.Addr-start) >= uint64(len(data)) {
		return nil
	}
	data = data[s.Addr-start:]
	size := min(uint64(repr.Header(r.Peek().Word(s.Addr-repr.WordSize)).Wosize())*repr.WordSize, uint64(len(data)))
	ran, err := r.Process().Bytes(s.Addr, int(size))
	if err != nil || bytes.HasPrefix(data, ran) {
		return nil //nolint:nilerr // missing memory is no evidence
	}
	inFile, inTarget := ParseCodeDigests(data), ParseCodeDigests(ran)
	for _, name := range slices.Sorted(maps.Keys(inTarget)) {
		if digest, ok := inFile[name]; ok && digest != inTarget[name] {
			return fmt.Errorf("the file found for %s does not match the target: its unit %s has digest %x, and the target's had %x; give the one that ran with --exe",
				s.Module.Path, name, digest, inTarget[name])
		}
	}
	return nil
}
