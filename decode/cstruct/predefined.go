package cstruct

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/camlscope/camlscope/decode/cstruct/internal/cdecl"
	"github.com/camlscope/camlscope/decode/cstruct/internal/cpp"
)

// preprocessor returns the setting in which a compiler for o.ABI would read a source.
func (o Options) preprocessor() cpp.Config {
	c := cpp.Config{IncludeDirs: o.IncludeDirs}
	macros := []string{"__has_attribute(x)=1", "__STDC_HOSTED__=0"}
	switch o.ABI.language() {
	case cdecl.Metal:
		macros = append(macros, "__METAL_VERSION__=300", "__METAL__")
	case cdecl.GLSL:
		macros = append(macros, "__VERSION__=460")
	case cdecl.C:
		c.Triple = o.ABI.triple()
		c.SystemDirs, c.HasLibc = o.ABI.systemDirs()
		macros = append(append(macros, o.ABI.gnuMacros()...), o.ABI.typeMacros()...)
		if c.HasLibc {
			macros = append(macros, "__STDC_HOSTED__")
		}
	}
	var prelude strings.Builder
	for _, macro := range append(macros, o.Defines...) {
		name, value, ok := strings.Cut(macro, "=")
		if !ok {
			value = "1"
		}
		bare, _, _ := strings.Cut(name, "(")
		fmt.Fprintf(&prelude, "#undef %s\n#define %s %s\n", bare, name, value)
	}
	c.Prelude = prelude.String()
	return c
}

func (a ABI) triple() string {
	if a == ARM {
		return "arm-linux-gnueabihf"
	}
	return string(a) + "-linux-gnu"
}

// systemDirs returns the directories of headers that are right for a, and
// whether they hold its C library. Another processor's would give wrong sizes.
func (a ABI) systemDirs() (dirs []string, hasLibc bool) {
	has := func(dir string) bool {
		_, err := os.Stat(dir + "/bits/types.h")
		if err != nil {
			_, err = os.Stat(dir + "/bits/alltypes.h") // musl
		}
		return err == nil
	}
	const shared = "/usr/include"
	own := []string{shared + "/" + a.triple(), "/usr/" + a.triple() + "/include"}
	host := map[string]ABI{"amd64": AMD64, "arm64": ARM64}[runtime.GOARCH]
	if a == I386 { // the headers of x86_64 serve both
		own = append(own, "/usr/i686-linux-gnu/include", shared+"/"+AMD64.triple())
	}
	if a == host || a == I386 && host == AMD64 {
		own = append(own, shared)
	}
	for _, dir := range own {
		if has(dir) {
			return []string{"/usr/local/include", dir, shared}, true
		}
	}
	if has(shared) {
		return nil, false
	}
	return []string{"/usr/local/include", shared}, false
}

// gnuMacros are those by which headers recognise the compiler and the target.
func (a ABI) gnuMacros() []string {
	macros := strings.Fields(`__GNUC__=12 __GNUC_MINOR__=2 __GNUC_PATCHLEVEL__=0 __GNUC_STDC_INLINE__
		__STDC__ __STDC_VERSION__=201710L __linux__ __linux __gnu_linux__ __unix__ __unix __ELF__
		__USER_LABEL_PREFIX__= __CHAR_BIT__=8 __FLT_EVAL_METHOD__=0
		__ORDER_LITTLE_ENDIAN__=1234 __ORDER_BIG_ENDIAN__=4321 __ORDER_PDP_ENDIAN__=3412
		__BYTE_ORDER__=1234 __FLOAT_WORD_ORDER__=1234
		__SCHAR_MAX__=127 __SHRT_MAX__=32767 __INT_MAX__=2147483647 __LONG_LONG_MAX__=9223372036854775807LL
		__SIZEOF_SHORT__=2 __SIZEOF_INT__=4 __SIZEOF_LONG_LONG__=8 __SIZEOF_FLOAT__=4 __SIZEOF_DOUBLE__=8
		__SIZEOF_WCHAR_T__=4 __SIZEOF_WINT_T__=4`)
	target := map[ABI]string{
		AMD64: "__x86_64__ __x86_64 __amd64__ __amd64",
		I386:  "__i386__ __i386",
		ARM64: "__aarch64__ __AARCH64EL__ __ARM_ARCH=8 __ARM_64BIT_STATE __CHAR_UNSIGNED__",
		ARM:   "__arm__ __ARMEL__ __ARM_ARCH=7 __ARM_EABI__ __ARM_PCS_VFP __CHAR_UNSIGNED__",
	}
	return append(macros, strings.Fields(target[a])...)
}

// typeMacros are those that describe the target's types.
func (a ABI) typeMacros() []string {
	rules := a.rules()
	word, wide := "int", "long long"
	macros := []string{"__ILP32__", "_ILP32", "__LONG_MAX__=2147483647L"}
	if rules.word == 8 {
		word, wide = "long", "long"
		macros = []string{"__LP64__", "_LP64", "__LONG_MAX__=9223372036854775807L", "__SIZEOF_INT128__=16"}
	}
	for _, name := range []string{"LONG", "POINTER", "SIZE_T", "PTRDIFF_T"} {
		macros = append(macros, fmt.Sprintf("__SIZEOF_%s__=%d", name, rules.word))
	}
	for _, t := range [][2]string{{"8", "char"}, {"16", "short"}, {"32", "int"}, {"64", wide}, {"MAX", wide}, {"PTR", word}} {
		macros = append(macros, "__INT"+t[0]+"_TYPE__=signed "+t[1], "__UINT"+t[0]+"_TYPE__=unsigned "+t[1])
	}
	return append(macros,
		"__SIZE_TYPE__=unsigned "+word, "__PTRDIFF_TYPE__="+word, "__WCHAR_TYPE__=wchar_t", "__WINT_TYPE__=unsigned int",
		"__CHAR16_TYPE__=unsigned short", "__CHAR32_TYPE__=unsigned int",
		fmt.Sprint("__SIZEOF_LONG_DOUBLE__=", rules.longDouble), fmt.Sprint("__BIGGEST_ALIGNMENT__=", rules.widestAlign))
}
