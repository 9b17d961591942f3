// Package bundle reads and writes the file that holds all of a program's type files.
//
// A bundle is a zip archive. Its first entry, camlscope-types.json, is the [Manifest].
// The others are .cmi, .cmti and .cmt files as the compiler wrote them, in two
// folders: own for the project's units, and installed for those of libraries.
package bundle

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
)

// Version is that of the format. It rises only when an older reader would go wrong.
const Version = 1

// The folders of a bundle.
const (
	Own       = "own"
	Installed = "installed"
)

const manifestName = "camlscope-types.json"

// A Manifest says which program a bundle is for. Digests are in hexadecimal.
type Manifest struct {
	Version int    `json:"version"`
	ID      string `json:"id"` // the executable's build id, or else a digest of its list of units
	// Code has the digest of each native unit's .cmx, which tells a .cmt of another build.
	Code map[string]string `json:"code,omitempty"`
}

// A File is one type file.
type File struct {
	Folder, Name string
	Read         func() ([]byte, error)
}

// Write writes a bundle. The same files give the same bytes.
func Write(ctx context.Context, w io.Writer, m Manifest, files []File) error {
	m.Version = Version
	archive := zip.NewWriter(w)
	manifest := File{Name: manifestName, Read: func() ([]byte, error) { return json.Marshal(m) }}
	for _, file := range append([]File{manifest}, files...) {
		data, err := file.Read()
		if err != nil {
			return fmt.Errorf("reading %s: %w", file.Name, err)
		}
		entry, err := archive.Create(path.Join(file.Folder, file.Name))
		if err == nil {
			_, err = entry.Write(data)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return archive.Close()
}

// Is reports whether the file at path starts as a bundle does.
func Is(path string) bool {
	const signature, nameOffset = "PK\x03\x04", 30
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false // opening a pipe would wait for a writer
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, nameOffset+len(manifestName))
	_, err = io.ReadFull(file, head)
	return err == nil && string(head[:len(signature)]) == signature && string(head[nameOffset:]) == manifestName
}

// A Bundle is the index of a file. It holds nothing open.
type Bundle struct {
	Manifest
	Path  string
	Names []string // of the type files, each with its folder
}

// Open reads the index of a bundle.
func Open(path string) (*Bundle, error) {
	b := &Bundle{Path: path}
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, b.damaged(err)
	}
	defer archive.Close()
	data, err := read(archive, manifestName)
	if err == nil {
		err = json.Unmarshal(data, &b.Manifest)
	}
	switch {
	case b.Version > Version:
		return nil, fmt.Errorf("%s is a bundle of version %d, and this camlscope reads up to %d; use a newer one", path, b.Version, Version)
	case err != nil:
		return nil, b.damaged(err)
	}
	for _, file := range archive.File {
		b.Names = append(b.Names, file.Name)
	}
	return b, nil
}

func (b *Bundle) damaged(cause error) error {
	return fmt.Errorf("the bundle %s is damaged or cut short (%w); make it again with camlscope types --bundle", b.Path, cause)
}

// Read returns one of the files in Names.
func (b *Bundle) Read(name string) ([]byte, error) {
	archive, err := zip.OpenReader(b.Path)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	return read(archive, name)
}

func read(archive *zip.ReadCloser, name string) ([]byte, error) {
	i := slices.IndexFunc(archive.File, func(f *zip.File) bool { return f.Name == name })
	switch {
	case i < 0:
		return nil, errors.New("it lacks " + name)
	case archive.File[i].UncompressedSize64 > marshal.MaxSize:
		return nil, fmt.Errorf("it is over the limit of %d MiB", marshal.MaxSize>>20)
	}
	file, err := archive.File[i].Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file) // which stops at the stated size
}
