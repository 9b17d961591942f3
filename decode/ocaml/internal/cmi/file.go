// Package cmi reads the compiler's .cmi, .cmti and .cmt files into the model of
// package types, and works out which slot of which block holds each name.
//
// The files are marshalled values of the compiler's own Types and Typedtree,
// whose field numbers appear here with the compiler's names for them. Nothing is
// converted until it is asked for, and whatever has an unexpected shape is unknown.
package cmi

import (
	"bytes"
	"crypto/md5"
	"errors"
	"fmt"
	"strconv"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
)

// A format is the number at the end of a file's magic, which every release raises.
type format int

// The releases at which something read here changed.
const (
	ocaml408 format = 25
	ocaml411 format = 28
	ocaml413 format = 30
	ocaml51  format = 33
	ocaml52  format = 34
	ocaml53  format = 35
	ocaml54  format = 36

	newest = ocaml54
)

const (
	interfaceMagic = "Caml1999I"
	treeMagic      = "Caml1999T"
	magicLength    = 12
)

// A Digest identifies the contents of an interface. It is empty if unknown.
type Digest = string

// An Interface is a unit's signature, from a .cmi or from the copy of it that
// starts a .cmti, or the .cmt of a unit with no .mli.
type Interface struct {
	Unit    string
	Digest  Digest
	Imports map[string]Digest // the interfaces that it was compiled against

	format    format
	signature marshal.Value
}

// An Implementation is a unit's typed source, from a .cmt.
type Implementation struct {
	Unit     string
	Digest   Digest   // of the unit's interface
	BuildDir string   // where the compiler ran
	LoadPath []string // where it looked for interfaces
	// SourceFile is the file that was compiled, as the compiler was given it, and SourceDigest its MD5.
	SourceFile, SourceDigest string

	format    format
	structure marshal.Value // not valid for a unit made by -pack
}

// ErrNoInterface reports a .cmt that does not start with its unit's interface.
var ErrNoInterface = errors.New("it holds no interface")

// ReadInterface parses a .cmi, .cmti or .cmt file. The result refers to data.
func ReadInterface(data []byte) (*Interface, error) {
	if bytes.HasPrefix(data, []byte(treeMagic)) {
		return nil, ErrNoInterface
	}
	f, body, err := cutMagic(data, interfaceMagic)
	if err != nil {
		return nil, err
	}
	header, rest, err := marshal.Decode(body)
	if err != nil {
		return nil, err
	}
	crcs, _, err := marshal.Decode(rest)
	if err != nil {
		return nil, err
	}
	i := &Interface{Unit: header.Field(0).Text(), Imports: digests(crcs), format: f, signature: header.Field(1)}
	// The compiler's digest is that of the file so far, so it also shows damage.
	sum := md5.Sum(data[:len(data)-len(rest)])
	i.Digest = i.Imports[i.Unit]
	if i.Digest != string(sum[:]) {
		return nil, errors.New("it is corrupt: its contents do not match its own digest")
	}
	return i, nil
}

// ReadImplementation parses a .cmt file. The result refers to data.
func ReadImplementation(data []byte) (*Implementation, error) {
	data, err := skipInterface(data)
	if err != nil {
		return nil, err
	}
	f, body, err := cutMagic(data, treeMagic)
	if err != nil {
		return nil, err
	}
	infos, _, err := marshal.Decode(body)
	if err != nil {
		return nil, err
	}
	const modname, annots, builddir, loadpath, imports, interfaceDigest = 0, 1, 6, 7, 10, 11
	const packed, implementation = 0, 1
	m := &Implementation{Unit: infos.Field(modname).Text(), BuildDir: infos.Field(builddir).Text(), format: f}
	const sourceFile, sourceDigest = 5, 8
	m.SourceFile, m.SourceDigest = infos.Field(sourceFile).Field(0).Text(), infos.Field(sourceDigest).Field(0).Text()
	switch tree := infos.Field(annots); tree.Tag() {
	case implementation:
		m.structure = tree.Field(0)
	case packed:
	default:
		return nil, errors.New("it holds no whole implementation, as when the source did not compile")
	}
	m.Digest = infos.Field(interfaceDigest).Field(0).Text()
	if m.Digest == "" {
		m.Digest = digests(infos.Field(imports))[m.Unit]
	}
	dirs := infos.Field(loadpath)
	if f >= ocaml52 {
		m.LoadPath, dirs = texts(dirs.Field(0)), dirs.Field(1) // visible, then hidden
	}
	m.LoadPath = append(m.LoadPath, texts(dirs)...)
	return m, nil
}

// skipInterface passes over the signature, digests and flags that may start a .cmt.
func skipInterface(data []byte) (rest []byte, err error) {
	if !bytes.HasPrefix(data, []byte(interfaceMagic)) {
		return data, nil
	}
	_, rest, err = cutMagic(data, interfaceMagic)
	for i := 0; i < 3 && err == nil; i++ {
		rest, err = marshal.Skip(rest)
	}
	return rest, err
}

func cutMagic(data []byte, magic string) (format, []byte, error) {
	if len(data) < magicLength {
		return 0, nil, errors.New("it is empty or truncated")
	}
	n, err := strconv.Atoi(string(data[len(magic):magicLength]))
	switch {
	case err != nil || !bytes.HasPrefix(data, []byte(magic)):
		return 0, nil, errors.New("it is not an OCaml type file")
	case format(n) > newest:
		return 0, nil, fmt.Errorf("its format, %d, is from a fork of OCaml or a release newer than 5.4", n)
	case format(n) < ocaml408:
		return 0, nil, fmt.Errorf("its format, %d, is older than OCaml 4.08", n)
	}
	return format(n), data[magicLength:], nil
}

// digests reads a list of (unit name, digest option).
func digests(list marshal.Value) map[string]Digest {
	all := map[string]Digest{}
	for pair := range list.List() {
		if digest := pair.Field(1).Field(0).Text(); digest != "" {
			all[pair.Field(0).Text()] = digest
		}
	}
	return all
}

// mapList returns what read makes of each element of a list.
func mapList[T any](list marshal.Value, read func(marshal.Value) T) (all []T) {
	for v := range list.List() {
		all = append(all, read(v))
	}
	return all
}

func texts(list marshal.Value) []string { return mapList(list, marshal.Value.Text) }
