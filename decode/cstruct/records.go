package cstruct

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
)

// A Record is one value in a sequence of them.
type Record struct {
	Offset, Size int64 // in the data; Size includes padding
	Value        value.Value
	// Misaligned lists the members that lie where their type may not, with
	// offsets from the start of the data.
	Misaligned []Field
}

// A Format says how records are stored.
type Format struct {
	Order binary.ByteOrder // nil means little-endian
	Start int64            // the offset of the first record
	// Pad is the multiple of bytes, counted from Start, to which each record
	// and each flexible array is padded. 0 and 1 mean no padding.
	Pad int64
}

// Varies reports whether t holds a flexible array, so that its records differ in length.
func (t *Type) Varies() bool { return t.variable }

// Records decodes data as values of type t, one after another. It ends with an
// error if the last one is incomplete.
//
// A flexible array takes its length from the member that its declaration
// names, or else from the member before it.
func (t *Type) Records(data []byte, format Format) iter.Seq2[Record, error] {
	format.Pad = max(format.Pad, 1)
	read := func(addr core.Addr, n int) ([]byte, error) {
		if end := uint64(addr) + uint64(n); end > uint64(len(data)) {
			return nil, fmt.Errorf("it runs to byte %d, but the data ends at %d", end, len(data))
		}
		return data[addr:][:n], nil
	}
	return func(yield func(Record, error) bool) {
		if format.Start < 0 || format.Pad > maxAlign || t.Size == 0 {
			yield(Record{}, fmt.Errorf("cannot read records of %d bytes, padded to %d, from byte %d", t.Size, format.Pad, format.Start))
			return
		}
		for offset := format.Start; offset < int64(len(data)); {
			s := stream{reader: &reader{read: read, order: format.Order}, Format: format}
			v, end, err := s.next(whole(t), offset)
			if err != nil {
				yield(Record{Offset: offset}, fmt.Errorf("the record at byte %d: %w", offset, err))
				return
			}
			end = min(s.padded(end, s.Pad), int64(len(data)))
			if !yield(Record{offset, end - offset, v, s.misaligned}, nil) {
				return
			}
			offset = end
		}
	}
}

// A stream reads one record, whose members may move with the lengths in it.
type stream struct {
	*reader
	Format
	misaligned []Field
	examined   int
}

func (s *stream) padded(offset, to int64) int64 { return s.Start + alignUp(offset-s.Start, to) }

// next decodes field f of the struct at base, and returns where it ends.
func (s *stream) next(f Field, base int64) (v value.Value, end int64, err error) {
	start := base + f.Offset
	if f.Type.variable && f.Type.Kind == Struct {
		return s.flow(f, start)
	}
	if _, err := s.read(core.Addr(start), int(f.span())); err != nil {
		return v, 0, err
	}
	s.checkAlignment(f, base)
	return s.value(f, core.Addr(base)), start + f.span(), nil
}

// flow reads a struct in which what follows a flexible array follows its last element.
func (s *stream) flow(outer Field, base int64) (v value.Value, end int64, err error) {
	var children []value.Child
	var previous Field
	placed := map[string]Field{}
	moved := false
	for _, f := range outer.Type.Fields {
		if moved && f.BitField {
			return v, 0, fmt.Errorf("the bit-field %s follows an array of varying length", f.Name)
		}
		if moved {
			f.Offset = s.padded(end, min(f.Align, s.Pad)) - base
			f.BitOffset = 8 * f.Offset
		}
		label := f.Name
		placed[label], f.Name = f, joinPath(outer.Name, label)
		if f.Type.flexible() {
			v, end, err = s.elements(f, placed[cmp.Or(f.count, previous.Name)], base)
		} else {
			v, end, err = s.next(f, base)
		}
		if err != nil {
			return v, 0, err
		}
		if label != "" || !f.BitField {
			children = append(children, value.Child{Label: value.Safe(label), Value: v})
		}
		moved = moved || f.Type.variable
		if f.Type.variable {
			end = s.padded(end, s.Pad)
		}
		previous = placed[label]
	}
	return value.Value{Kind: value.Block}.With(value.Record, children...), end, nil
}

// elements reads the flexible array f, whose length counter holds.
func (s *stream) elements(f, counter Field, base int64) (v value.Value, end int64, err error) {
	if f.Type.Elem.variable {
		return v, 0, fmt.Errorf("%s is an array of records that vary in length, which is not supported", f.Name)
	}
	n, err := s.length(counter, core.Addr(base), f.Type)
	if err != nil {
		return v, 0, err
	}
	start := base + f.Offset
	if _, err := s.read(core.Addr(start), int(n*f.Type.Stride)); err != nil {
		return v, 0, fmt.Errorf("%s is %d: %w", counter.Name, n, err)
	}
	s.checkAlignment(f, base)
	return s.counted(f.Type, core.Addr(start), n), start + n*f.Type.Stride, nil
}

// maxExamined bounds the members that are examined in one record.
const maxExamined = 4096

// checkAlignment notes the scalars and arrays in f that are not aligned as their types ask.
func (s *stream) checkAlignment(f Field, base int64) {
	s.examined++
	if s.examined > maxExamined {
		return
	}
	f = f.within(Field{Offset: base, BitOffset: 8 * base})
	for _, inner := range f.Type.Fields {
		inner.Name = joinPath(f.Name, inner.Name)
		s.checkAlignment(inner, f.Offset)
	}
	if !f.Type.isRecord() && !f.BitField && f.Offset%f.Type.Align != 0 {
		s.misaligned = append(s.misaligned, f)
	}
}

func joinPath(outer, inner string) string {
	if outer == "" || inner == "" {
		return outer + inner
	}
	return outer + "." + inner
}
