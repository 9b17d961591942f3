package cpp

import (
	"bytes"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

//go:embed include
var builtin embed.FS

// The directories of built-in headers, as they appear in positions.
const (
	builtinRoot = "<built-in>/"
	compilerDir = builtinRoot + "compiler" // what a C compiler brings with it
	standInDir  = builtinRoot + "libc"     // for a target whose C library is not installed
	lastDir     = builtinRoot + "last"     // for what no other directory has
)

// standIns are the headers that are read as empty when the target has no C
// library here. The fixed-width types need no header, and a struct that uses
// anything else from one of these is refused for its unknown name.
const standIns = " assert.h complex.h ctype.h errno.h fcntl.h inttypes.h math.h pthread.h signal.h stdint.h" +
	" stdio.h stdlib.h string.h strings.h sys/types.h time.h unistd.h wchar.h "

func (c Config) searchPath() []string {
	dirs := append(slices.Clone(c.IncludeDirs), compilerDir)
	if !c.HasLibc {
		dirs = append(dirs, standInDir)
	}
	return append(append(dirs, c.SystemDirs...), lastDir)
}

// files serves stamped headers to the preprocessor.
type files struct {
	err error // why a header that exists could not be read
}

// Open implements fs.FS.
func (f *files) Open(name string) (fs.File, error) {
	src, err := readHeader(name)
	if err == nil {
		src, err = stamp(name, src)
	}
	if err != nil {
		if _, statErr := os.Stat(name); statErr == nil && f.err == nil {
			f.err = err
		}
		return nil, err
	}
	return openHeader{bytes.NewReader(src)}, nil
}

func readHeader(name string) ([]byte, error) {
	if rest, ok := strings.CutPrefix(name, builtinRoot); ok {
		if isEmptyHeader(name) {
			return nil, nil
		}
		if path.Dir(rest) == "compiler" && strings.HasSuffix(rest, "intrin.h") { // x86's vector types, whichever is asked for
			rest = "compiler/immintrin.h"
		}
		return builtin.ReadFile(path.Join("include", rest))
	}
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	if info.Size() > MaxFileSize {
		return nil, tooLarge(name)
	}
	return os.ReadFile(name)
}

// isEmptyHeader reports whether name is a built-in header with nothing to say,
// because the types that it would declare are known without it.
func isEmptyHeader(name string) bool {
	if header, ok := strings.CutPrefix(name, standInDir+"/"); ok {
		return strings.Contains(standIns, " "+header+" ")
	}
	header, ok := strings.CutPrefix(name, lastDir+"/")
	return ok && slices.ContainsFunc([]string{"caml/", "simd/", "metal_", "gnu/stubs-"}, func(prefix string) bool {
		return strings.HasPrefix(header, prefix)
	})
}

func tooLarge(name string) error {
	return fmt.Errorf("%s is larger than %d MiB, the limit for a source file", name, MaxFileSize>>20)
}

// openHeader is an open header. The preprocessor reads it, and asks Stat only
// whether it is a directory, for which any regular file can answer.
type openHeader struct{ io.Reader }

func (openHeader) Close() error               { return nil }
func (openHeader) Stat() (fs.FileInfo, error) { return fs.Stat(builtin, "include/compiler/stddef.h") }

// The pragmas that stamp adds.
const (
	enterPragma = "camlscope_enter"
	linePragma  = "camlscope_line"
	leavePragma = "camlscope_leave"
)

// stamp decodes src and puts a position before each of its logical lines.
func stamp(name string, src []byte) ([]byte, error) {
	if len(src) > MaxFileSize {
		return nil, tooLarge(name)
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(src))
	if err != nil || strings.Contains(text, "\x00") {
		return nil, fmt.Errorf("%s is not text", name)
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ", "#import", "#include").Replace(text)

	out := fmt.Appendf(nil, "#pragma %s\n", enterPragma)
	number, continued := 0, false
	var guard conditionals
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimRight(line, " \t\n")
		if !continued && line != "" {
			out = fmt.Appendf(out, "#pragma %s %d\n#line %[2]d\n", linePragma, number)
		}
		if err := guard.read(line, continued); err != nil {
			return nil, Pos{name, number}.Errorf("%w", err)
		}
		out = append(append(out, line...), '\n')
		continued = strings.HasSuffix(line, `\`)
	}
	return fmt.Appendf(out, "\n#pragma %s\n", leavePragma), nil
}

// conditionals bounds the nesting and the length of #if directives, both of
// which the library handles by recursion.
type conditionals struct {
	depth  int
	inside bool // a condition is being read,
	length int  // and this is its length so far
}

func (c *conditionals) read(line string, continued bool) error {
	const deepest, longest = 1000, 32 << 10
	if !continued {
		directive, ok := strings.CutPrefix(strings.TrimSpace(line), "#")
		directive = strings.TrimSpace(directive)
		opens := ok && strings.HasPrefix(directive, "if")
		c.inside, c.length = opens || ok && strings.HasPrefix(directive, "elif"), 0
		if opens {
			c.depth++
		} else if ok && strings.HasPrefix(directive, "endif") {
			c.depth = max(c.depth-1, 0)
		}
	}
	c.length += len(line)
	switch {
	case c.depth > deepest:
		return fmt.Errorf("#if nests more than %d deep", deepest)
	case c.inside && c.length > longest:
		return fmt.Errorf("a condition is longer than %d KiB", longest>>10)
	}
	return nil
}
