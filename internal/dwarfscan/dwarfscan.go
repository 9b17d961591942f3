// Package dwarfscan reads through DWARF that may be damaged.
package dwarfscan

import (
	"debug/dwarf"
	"errors"
)

// Next returns the next entry that is not a null one, or nil at the end.
//
// Where a unit ends within a number, [dwarf.Reader.Next] gives null entries for ever.
func Next(r *dwarf.Reader) (*dwarf.Entry, error) {
	const maxNulls = 1 << 16 // each closes a level of nesting, or is padding
	for range maxNulls {
		entry, err := r.Next()
		if entry == nil || entry.Tag != 0 {
			return entry, err
		}
	}
	return nil, errors.New("a unit of DWARF has no end")
}
