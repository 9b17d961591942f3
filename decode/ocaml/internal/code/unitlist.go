package code

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// UnitLists yields the offsets in data, which starts on a word, at which
// caml_globals_map may lie: those of OCaml strings that hold a marshalled value.
func UnitLists(data []byte) iter.Seq[int] {
	const magic = "\x84\x95\xa6\xbe"
	return func(yield func(int) bool) {
		for at := repr.WordSize; at < len(data); at++ {
			n := bytes.Index(data[at:], []byte(magic))
			if n < 0 {
				return
			}
			at += n
			if repr.Header(binary.LittleEndian.Uint64(data[at-repr.WordSize:])).Tag() == repr.StringTag && !yield(at) {
				return
			}
		}
	}
}

// ParseUnitList returns the names and digests in caml_globals_map, in link order.
// It returns none if data does not start with such a list.
func ParseUnitList(data []byte) []Unit {
	list, _, _ := marshal.Decode(data) // a damaged list has no entries
	return unitsIn(list)
}

func unitsIn(list marshal.Value) (units []Unit) {
	for entry := range list.List() {
		units = appendDefined(units, entry.Field(0).Text(), entry.Field(1).Field(0).Text(), entry.Field(3))
	}
	return units
}

// ParseCodeDigests is [Index.CodeDigests] for the bytes of caml_globals_map.
func ParseCodeDigests(data []byte) map[string]string {
	list, _, _ := marshal.Decode(data) // a damaged list has no entries
	return codeDigests(list)
}

func codeDigests(list marshal.Value) map[string]string {
	byUnit := map[string]string{}
	for entry := range list.List() {
		byUnit[entry.Field(0).Text()] = entry.Field(2).Field(0).Text()
	}
	return byUnit
}
