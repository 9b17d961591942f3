// Package libs knows how libraries lay out their collections and their means of
// waiting, with one file for each library.
//
// A [Descriptor] reads one type. It is chosen by the type's name if that is known,
// and otherwise by the invariants that a block keeps. Printing, expressions, export
// and the heap analysis all go through it, so they agree on what a collection holds.
package libs

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

// A Descriptor reads the values of one type of a library.
type Descriptor struct {
	// Name is that of its module, as in "Base.Hashtbl".
	Name string
	// Form is SequenceForm or MapForm if it has entries, BoxForm if it has exactly
	// one, StringForm if it holds bytes, and RecordForm if it only has a state.
	Form value.Form
	// Levels and Links are as in a heap.Description.
	Levels int
	Links  uint32

	container types.Container // if the type is built in
	types     []string        // its names otherwise
	fields    []string        // those of its record, if a functor makes it and so gives it any name
	evident   evidence
	read      func(r *Reader, b repr.Block) (Contents, bool)
}

// An evidence says when a block that keeps a type's invariants is taken to be of that type.
type evidence uint8

const (
	never       evidence = iota
	unlessEmpty          // an empty Queue, for one, is just three zeros
	always
)

// Contents is what one value holds.
type Contents struct {
	*Descriptor
	// Len counts the entries or the bytes. It is -1 if that would exceed the reader's budget.
	Len int
	// Entries starts a walk at entry number from.
	Entries func(from int) Cursor
	// Optional says that an entry may be Absent.
	Optional bool
	// Bytes is where the bytes start.
	Bytes core.Addr
	// State has the fields that describe a lock or the like.
	State []value.Child
}

// A Cursor yields the next entry, or false after the last.
type Cursor func() (Entry, bool)

// An Entry is an element, or a key with its data.
type Entry struct {
	Key, Data repr.Word
	// Flat says that Data is the bits of an unboxed float.
	Flat bool
	// Absent marks an empty slot of a weak array.
	Absent bool
	// Err says that the structure is damaged at the address in Data.
	Err error
}

func damaged(at repr.Word, err error) Entry { return Entry{Data: at, Err: err} }

// descriptors has those that are tried first, first.
var descriptors = slices.Concat(stdlib, base, lwt, eio, vectors, bigstrings)

var byName = func() map[string]*Descriptor {
	index := map[string]*Descriptor{}
	for _, d := range descriptors {
		for _, name := range d.types {
			index[name] = d
		}
	}
	return index
}()

// For returns the descriptor of a type, or nil, and the types of its entries: the
// key's and the data's in a map, and else the element's, twice. They are nil if unknown.
func For(t *types.Type) (d *Descriptor, key, data *types.Type) {
	l := t.Layout()
	named := l.Type
	for i := 0; i < len(stdlib) && (l.Container != types.NoContainer || l.Fields != nil); i++ {
		if stdlib[i].describes(l) {
			d = stdlib[i]
		}
	}
	// The first name says the most: a hash set is a table, and a condition a sequence.
	for _, alias := range slices.Backward(l.Names) {
		if known := byName[alias.Decl.Name]; known != nil {
			d, named = known, alias
		}
	}
	if d == nil {
		return nil, nil, nil
	}
	var args [2]*types.Type
	if d.fields == nil {
		copy(args[:], named.Args)
	}
	if d.Form != value.MapForm {
		return d, args[0], args[0]
	}
	return d, args[0], args[1]
}

// PublicName returns the name by which a library's users know t, or "" if it is no known library's.
func PublicName(t *types.Type) string {
	for _, alias := range t.Layout().Names {
		if byName[alias.Decl.Name] != nil {
			return alias.String()
		}
	}
	return ""
}

func (d *Descriptor) describes(l *types.Layout) bool {
	if d.fields != nil {
		return slices.EqualFunc(l.Fields, d.fields, func(f types.Field, name string) bool { return f.Name == name })
	}
	return d.container == l.Container && d.container != types.NoContainer
}

// Read returns the contents of b, or false if b breaks the type's invariants.
func (d *Descriptor) Read(r *Reader, b repr.Block) (Contents, bool) {
	c, ok := d.read(r, b)
	c.Descriptor = d
	return c, ok
}

// Guess returns the contents of a block of unknown type, if its invariants are evidence of a known one.
func (r *Reader) Guess(b repr.Block) (Contents, bool) {
	if b.Tag() != 0 && b.Tag() != repr.AbstractTag || b.Tag() == 0 && b.Wosize() > maxFields {
		return Contents{}, false
	}
	for _, d := range descriptors {
		if d.evident == never {
			continue
		}
		if c, ok := d.Read(r, b); ok && (c.Len != 0 || d.evident == always) {
			return c, true
		}
	}
	return Contents{}, false
}

// sequential returns Entries for a structure that can only be walked from its start.
func sequential(start func() Cursor) func(from int) Cursor {
	return func(from int) Cursor {
		next := start()
		for ok := true; ok && from > 0; from-- {
			_, ok = next()
		}
		return next
	}
}

// indexed returns the contents of a structure with n entries, of which at reads any one.
func indexed(n int, at func(i int) Entry) Contents {
	return Contents{Len: n, Entries: func(i int) Cursor {
		return func() (Entry, bool) {
			if i >= n {
				return Entry{}, false
			}
			i++
			return at(i - 1), true
		}
	}}
}

// bucketed returns a walk through the walks that bucket starts at each field of an array.
func (r *Reader) bucketed(buckets repr.Block, bucket func(first repr.Word) Cursor) Cursor {
	var next Cursor
	i := 0
	return func() (Entry, bool) {
		for {
			if next != nil {
				if e, ok := next(); ok {
					return e, true
				}
			}
			if i == buckets.Wosize() {
				return Entry{}, false
			}
			first, err := r.Field(buckets, i)
			i, next = i+1, nil
			if err != nil {
				i = buckets.Wosize()
				return damaged(repr.Word(buckets.Addr), err), true
			}
			if first != repr.Unit {
				next = bucket(first)
			}
		}
	}
}

// table returns the contents of a hash table of size entries, given its array of at least so many buckets.
func (r *Reader) table(array repr.Word, fewest, size int, bucket func(first repr.Word) Cursor) (Contents, bool) {
	buckets, ok := r.tagged(array, 0)
	ok = ok && buckets.Wosize() >= fewest && powerOfTwo(int64(buckets.Wosize())) && r.bucketsHold(buckets, size, bucket)
	return Contents{Len: size, Entries: sequential(func() Cursor { return r.bucketed(buckets, bucket) })}, ok
}

// bucketsHold reports whether the buckets have size sound entries, as far as the budget goes.
func (r *Reader) bucketsHold(buckets repr.Block, size int, bucket func(first repr.Word) Cursor) bool {
	entries := 0
	for i := range min(buckets.Wosize(), r.Budget) {
		first, err := r.Field(buckets, i)
		if err != nil {
			return false
		}
		if first == repr.Unit {
			continue
		}
		n, ok := r.count(bucket(first))
		if !ok || n < 0 {
			return ok
		}
		entries += n
		if entries > size || entries >= r.Budget {
			return entries <= size
		}
	}
	return entries == size || buckets.Wosize() > r.Budget
}

// count returns the length of a walk, or -1 if it exceeds the budget, and whether it met no damage.
func (r *Reader) count(next Cursor) (n int, sound bool) {
	for ; n < r.Budget; n++ {
		e, ok := next()
		if !ok || e.Err != nil {
			return n, !ok
		}
	}
	return -1, true
}

// counted returns the contents that a walk yields, if it is sound as far as the budget goes.
func (r *Reader) counted(start func() Cursor) (Contents, bool) {
	n, sound := r.count(start())
	return Contents{Len: n, Entries: sequential(start)}, sound
}

// sized is counted for a structure that records its length.
func (r *Reader) sized(length repr.Word, start func() Cursor) (Contents, bool) {
	if !natural(length) {
		return Contents{}, false
	}
	c, sound := r.counted(start)
	agrees := c.Len == int(length.Int()) || c.Len < 0 && int(length.Int()) >= r.Budget
	c.Len = int(length.Int())
	return c, sound && agrees
}

func state(label string, v value.Value) value.Child {
	return value.Child{Label: label, Step: "." + label, Value: v}
}
