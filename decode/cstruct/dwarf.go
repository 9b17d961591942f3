package cstruct

import (
	"debug/dwarf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/internal/dwarfscan"
)

// FromDWARF returns the types in the debugging information of a program that
// was compiled for abi.
//
// Sizes and offsets are the compiler's own. DWARF does not record packing, so
// alignment is inferred from them: packing that moved no member goes unseen.
func FromDWARF(d *dwarf.Data, abi ABI) (*File, error) {
	f, err := Parse("", nil, Options{ABI: abi})
	if err != nil {
		return nil, err
	}
	f.debug = &debugInfo{file: f, data: d, abi: abi, index: map[string][]definition{}, done: map[dwarf.Offset]outcome{}}
	if err := f.debug.scan(); err != nil {
		return nil, fmt.Errorf("damaged DWARF: %w", err)
	}
	return f, nil
}

// debugInfo converts DWARF entries into types, each once. Its file's lock is held.
type debugInfo struct {
	file  *File
	data  *dwarf.Data
	abi   ABI
	names []string // in order of appearance
	index map[string][]definition
	done  map[dwarf.Offset]outcome
	unit  string // while set, only compilation units whose name ends so are searched
}

type definition struct {
	offset dwarf.Offset
	unit   string
}

// scan indexes the named types. Those inside functions count too.
func (d *debugInfo) scan() error {
	r := d.data.Reader()
	unit := ""
	for {
		e, err := dwarfscan.Next(r)
		if e == nil {
			return err
		}
		name, _ := e.Val(dwarf.AttrName).(string)
		switch {
		case e.Tag == dwarf.TagCompileUnit:
			unit = name
		case name == "" || e.Val(dwarf.AttrDeclaration) != nil:
		case e.Tag == dwarf.TagTypedef || keyword(e.Tag) != "":
			name = strings.TrimSpace(keyword(e.Tag) + " " + name)
			if d.index[name] == nil {
				d.names = append(d.names, name)
			}
			d.index[name] = append(d.index[name], definition{e.Offset, unit})
		}
	}
}

func keyword(tag dwarf.Tag) string {
	switch tag {
	case dwarf.TagStructType, dwarf.TagClassType:
		return "struct"
	case dwarf.TagUnionType:
		return "union"
	case dwarf.TagEnumerationType:
		return "enum"
	default:
		return ""
	}
}

// A variant is one layout of a name, and the first compilation unit that has it.
type variant struct {
	*Type
	unit string
}

// variants returns the different layouts that name has.
func (d *debugInfo) variants(name string) (found []variant, err error) {
	for _, def := range d.index[name] {
		if !strings.HasSuffix(def.unit, d.unit) {
			continue
		}
		t, convErr := d.convert(def.offset)
		switch {
		case convErr != nil:
			err = fmt.Errorf("%s: %w", name, convErr)
		case !slices.ContainsFunc(found, func(v variant) bool { return sameLayout(v.Type, t) }):
			found = append(found, variant{t, def.unit})
		}
	}
	if found != nil {
		return found, nil
	}
	return nil, err
}

func sameLayout(a, b *Type) bool {
	return a.Size == b.Size && slices.EqualFunc(a.Fields, b.Fields, func(f, g Field) bool {
		return f.Name == g.Name && f.BitOffset == g.BitOffset && f.width() == g.width() && f.Type.Kind == g.Type.Kind
	})
}

// lookup finds a typedef, or a tag with or without its keyword.
func (d *debugInfo) lookup(name string) (*Type, error) {
	for _, prefix := range []string{"", "struct ", "union ", "enum "} {
		found, err := d.variants(prefix + name)
		switch {
		case err != nil:
			return nil, err
		case len(found) == 1:
			return found[0].Type, nil
		case len(found) > 1:
			return nil, fmt.Errorf("%s has %d different layouts; choose one, as in '%[1]s@%[3]s' or '%[1]s@%[4]s'",
				name, len(found), found[0].unit, found[1].unit)
		}
	}
	return nil, fmt.Errorf("%w: %s is not defined", ErrNoType, name)
}

// definitions lists every layout of every name.
func (d *debugInfo) definitions() (list []outcome) {
	for _, name := range d.names {
		found, err := d.variants(name)
		if err != nil && !errors.Is(err, errNoSize) && !errors.Is(err, ErrNoType) {
			list = append(list, outcome{err: err})
		}
		for _, v := range found {
			list = append(list, outcome{t: v.Type})
		}
	}
	return list
}

// entry reads the entry at an offset, and its direct children.
func (d *debugInfo) entry(offset dwarf.Offset) (e *dwarf.Entry, children []*dwarf.Entry, err error) {
	r := d.data.Reader()
	r.Seek(offset)
	e, err = r.Next()
	if e == nil {
		return nil, nil, errors.Join(err, fmt.Errorf("no DWARF entry at %#x", offset))
	}
	for e.Children {
		child, err := r.Next()
		if child == nil || child.Tag == 0 {
			return e, children, err
		}
		children = append(children, child)
		r.SkipChildren()
	}
	return e, nil, nil
}

func number(e *dwarf.Entry, attr dwarf.Attr) (int64, bool) {
	n, ok := e.Val(attr).(int64)
	return n, ok
}

// size returns an attribute that counts bytes, or 0 if it is absent or absurd.
func (d *debugInfo) size(e *dwarf.Entry, attr dwarf.Attr) int64 {
	if n, _ := number(e, attr); n > 0 && n <= d.abi.maxSize() {
		return n
	}
	return 0
}

// alignAs returns the alignment that the source asked for, or 0.
func alignAs(e *dwarf.Entry) int64 {
	if n, _ := number(e, dwarf.AttrAlignment); checkAlignment(n) == nil {
		return n
	}
	return 0
}
