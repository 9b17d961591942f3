package cstruct

import (
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/cstruct/internal/cdecl"
)

// An ABI is a set of layout rules.
type ABI string

// The C ABIs are those of Linux, as clang implements them.
const (
	AMD64  ABI = "x86_64"
	I386   ABI = "i386"
	ARM64  ABI = "aarch64"
	ARM    ABI = "arm"
	Metal  ABI = "metal"
	Std140 ABI = "std140"
	Std430 ABI = "std430"
)

// ParseABI returns the ABI with the given name.
func ParseABI(name string) (ABI, error) {
	abi := ABI(strings.NewReplacer("amd64", "x86_64", "x86-64", "x86_64", "arm64", "aarch64").Replace(strings.ToLower(name)))
	return abi, abi.check()
}

func (a ABI) check() error {
	if !slices.Contains([]ABI{AMD64, I386, ARM64, ARM, Metal, Std140, Std430}, a) {
		return fmt.Errorf("unknown ABI %q: choose x86_64, i386, aarch64, arm, metal, std140 or std430", string(a))
	}
	return nil
}

// rules are the figures in which the ABIs differ.
type rules struct {
	word         int64 // the size of a pointer and of long
	align8       int64 // the alignment of 8-byte scalars
	longDouble   int64 // its size
	widestAlign  int64 // what a bare "aligned" means
	vectorAlign  int64 // the cap on a vector's alignment; 0 for none
	aggregate    int64 // the least alignment of an array or a struct
	unsignedChar bool
	unnamedAlign bool // unnamed bit-fields raise the alignment of their struct
}

func (a ABI) rules() rules {
	switch a {
	case I386:
		return rules{word: 4, align8: 4, longDouble: 12, widestAlign: 16}
	case ARM64:
		return rules{word: 8, align8: 8, longDouble: 16, widestAlign: 16, vectorAlign: 16, unsignedChar: true, unnamedAlign: true}
	case ARM:
		return rules{word: 4, align8: 8, longDouble: 8, widestAlign: 8, vectorAlign: 8, unsignedChar: true, unnamedAlign: true}
	case Std140:
		return rules{word: 8, align8: 8, aggregate: 16}
	default:
		return rules{word: 8, align8: 8, longDouble: 16, widestAlign: 16}
	}
}

func (a ABI) language() cdecl.Language {
	switch a {
	case Metal:
		return cdecl.Metal
	case Std140, Std430:
		return cdecl.GLSL
	default:
		return cdecl.C
	}
}

// maxSize keeps every size within the address space, and every offset in bits within an int64.
func (a ABI) maxSize() int64 { return 1<<min(8*a.rules().word, 56) - 1 }

func alignUp(n, align int64) int64 { return (n + align - 1) / align * align }
