package bytecode

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
)

// ErrNotBytecode reports a file that does not end as the bytecode linker ends one.
var ErrNotBytecode = errors.New("not an OCaml bytecode file")

// The magic number that ends a file, and the first in which units are not identifiers.
const (
	magicPrefix = "Caml1999X"
	magic52     = "Caml1999X034"
)

// ReadUnits returns the units of a program that is not running.
func ReadUnits(r io.ReaderAt, size int64) ([]Unit, error) {
	magic := make([]byte, len(magic52))
	if _, err := r.ReadAt(magic, size-int64(len(magic))); err != nil || !strings.HasPrefix(string(magic), magicPrefix) {
		return nil, ErrNotBytecode
	}
	data, err := io.ReadAll(io.NewSectionReader(r, 0, size))
	if err != nil {
		return nil, err
	}
	sections, err := splitSections(data)
	if err != nil {
		return nil, fmt.Errorf("reading the bytecode: %w", err)
	}
	symbols, _, err := marshal.Decode(sections["SYMB"])
	if err != nil {
		return nil, fmt.Errorf("section SYMB of the bytecode: %w", err)
	}
	crcs, _, _ := marshal.Decode(sections["CRCS"]) // optional: without it digests are unknown
	return parseUnits(symbols, crcs, string(magic) >= magic52), nil
}
