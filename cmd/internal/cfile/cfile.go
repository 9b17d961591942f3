// Package cfile opens the files that hold C types: headers, shaders and ELF files with DWARF.
package cfile

import (
	"bufio"
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/cstruct"
)

// Input opens a file, or stdin for "-" unless that is nil.
func Input(stdin io.Reader, path string) (r io.ReadCloser, name string, err error) {
	if path == "-" && stdin != nil {
		return io.NopCloser(stdin), "<stdin>", nil
	}
	r, err = os.Open(path)
	return r, path, err
}

// Open reads declarations or DWARF, going by the file's first bytes.
func Open(stdin io.Reader, path string, o cstruct.Options) (*cstruct.File, error) {
	in, name, err := Input(stdin, path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	buffered := bufio.NewReader(in)
	if magic, _ := buffered.Peek(len(elf.ELFMAG)); string(magic) == elf.ELFMAG {
		if at, ok := in.(io.ReaderAt); ok {
			return debugTypes(name, at, o.ABI)
		}
		return nil, errors.New("an ELF file cannot be read from standard input; give its name")
	}
	src, err := io.ReadAll(io.LimitReader(buffered, cstruct.MaxSourceSize+1))
	if err != nil {
		return nil, err
	}
	o.VulkanBuffers = o.ABI == ""
	o.ABI = cmp.Or(o.ABI, defaultABI(name, src))
	return cstruct.Parse(name, src, o)
}

func defaultABI(name string, src []byte) cstruct.ABI {
	switch extension := strings.ToLower(filepath.Ext(name)); {
	case extension == ".metal", bytes.Contains(src, []byte("<metal_stdlib>")):
		return cstruct.Metal
	case slices.Contains([]string{".glsl", ".vert", ".frag", ".comp", ".geom", ".tesc", ".tese"}, extension),
		regexp.MustCompile(`(?m)^\x{feff}?\s*#\s*version\s+\d`).Match(src):
		return cstruct.Std140
	case runtime.GOARCH == "arm64":
		return cstruct.ARM64
	}
	return cstruct.AMD64
}

func debugTypes(name string, r io.ReaderAt, wanted cstruct.ABI) (*cstruct.File, error) {
	f, err := elf.NewFile(r)
	if err != nil {
		return nil, fmt.Errorf("%s is a damaged ELF file: %w", name, err)
	}
	abi, known := map[elf.Machine]cstruct.ABI{
		elf.EM_X86_64: cstruct.AMD64, elf.EM_386: cstruct.I386, elf.EM_AARCH64: cstruct.ARM64, elf.EM_ARM: cstruct.ARM,
	}[f.Machine]
	switch {
	case !known || f.Data != elf.ELFDATA2LSB || (f.Class == elf.ELFCLASS64) != (abi == cstruct.AMD64 || abi == cstruct.ARM64):
		return nil, fmt.Errorf("%s was compiled for an ABI that is not supported (%v, %v, %v)", name, f.Machine, f.Class, f.Data)
	case wanted != "" && wanted != abi:
		return nil, fmt.Errorf("%s was compiled for %s; for %s, give the header instead", name, abi, wanted)
	case f.Section(".debug_info") == nil && f.Section(".zdebug_info") == nil:
		return nil, fmt.Errorf("%s has no DWARF; compile it with -g, or give its debug file or the header instead", name)
	}
	d, err := f.DWARF()
	if err != nil {
		return nil, fmt.Errorf("%s has damaged DWARF: %w", name, err)
	}
	return cstruct.FromDWARF(d, abi)
}
