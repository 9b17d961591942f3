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
	return stamped{bytes.NewReader(src)}, nil
}

func readHeader(name string) ([]byte, error) {
	if rest, ok := strings.CutPrefix(name, builtinRoot); ok {
		if isEmptyHeader(name) {
			return nil, nil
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
	return fmt.Errorf("%s is larger than %d MB, the limit for a source file", name, MaxFileSize>>20)
}

// stamped is an open header. The preprocessor reads it, and asks Stat only
// whether it is a directory, for which any regular file can answer.
type stamped struct{ io.Reader }

func (stamped) Close() error               { return nil }
func (stamped) Stat() (fs.FileInfo, error) { return fs.Stat(builtin, "include/compiler/stddef.h") }

// The pragmas that stamp adds.
const (
	enterPragma = "camlscope_enter"
	linePragma  = "camlscope_line"
	leavePragma = "camlscope_leave"
)

// maxDirective bounds a directive, which the library parses by recursion.
const maxDirective = 256 << 10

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
	number, continued, directive := 0, false, -1
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimRight(line, " \t\n")
		if !continued && line != "" {
			out = fmt.Appendf(out, "#pragma %s %d\n#line %[2]d\n", linePragma, number)
			directive = -1
			if strings.HasPrefix(strings.TrimSpace(line), "#") {
				directive = len(out)
			}
		}
		out = append(append(out, line...), '\n')
		if directive >= 0 && len(out)-directive > maxDirective && line != "" {
			return nil, Pos{name, number}.Errorf("a directive is longer than %d KB", maxDirective>>10)
		}
		continued = strings.HasSuffix(line, `\`)
	}
	return fmt.Appendf(out, "\n#pragma %s\n", leavePragma), nil
}
