package recording

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/pprof/profile"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/outfile"
)

func isFolded(path string) bool { return strings.EqualFold(filepath.Ext(path), ".folded") }

// Save writes the profile whole or not at all: as folded stacks if the name ends
// in .folded, and otherwise for pprof.
func (p *Profile) Save(path string) error {
	if isFolded(path) {
		return outfile.Write(path, p.WriteFolded)
	}
	return outfile.Write(path, p.WritePprof)
}

// ErrNotProfile is the error of [Open] for what may be a core or a process id.
var ErrNotProfile = errors.New("not a profile")

// maxFileSize bounds a profile once unpacked.
const maxFileSize = 256 << 20

// Open reads a file of folded stacks, whose name ends in .folded, or a pprof profile.
func Open(path string) (*Profile, error) {
	if info, err := os.Stat(path); !isFolded(path) && (err != nil || !info.Mode().IsRegular()) {
		return nil, ErrNotProfile // reading a pipe would use it up
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	read := readPprof
	if isFolded(path) {
		read = readFolded
	}
	p, err := read(f)
	if err != nil {
		return nil, fmt.Errorf("cannot read the profile %s: %w", path, err)
	}
	return p, nil
}

func readFolded(r io.Reader) (*Profile, error) {
	text, err := readAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	return fromFolded(string(text))
}

func readPprof(r io.Reader) (*Profile, error) {
	in := bufio.NewReader(r)
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		unpacked, err := gzip.NewReader(in)
		if err != nil {
			return nil, ErrNotProfile
		}
		in = bufio.NewReader(unpacked)
	}
	// A profile starts with its sample types, or as Go writes it with its time or period type.
	if first, _ := in.Peek(1); !bytes.ContainsAny(first, "\x0a\x48\x5a") {
		return nil, ErrNotProfile
	}
	data, err := readAll(in)
	if err != nil {
		return nil, err
	}
	p, err := profile.ParseUncompressed(data)
	if err != nil {
		return nil, ErrNotProfile
	}
	if err := p.CheckValid(); err != nil {
		return nil, err
	}
	return fromPprof(p)
}

func readAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("it is larger than %s", value.Bytes(maxFileSize))
	}
	return data, err
}
