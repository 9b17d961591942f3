package cstruct_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/camlscope/camlscope/decode/cstruct"
)

// inBytes writes a layout as "offsets / size, alignment".
func inBytes(t *cstruct.Type) string {
	var text string
	for _, f := range t.Fields {
		text += fmt.Sprint(f.Offset, " ")
	}
	return fmt.Sprintf("%s/ %d, %d", text, t.Size, t.Align)
}

const fragmentUniforms = "struct S { float val0; bool val1; float val2[16]; int val3; };"

var knownLayouts = []struct {
	abi                cstruct.ABI
	source, name, want string
}{
	{cstruct.AMD64, fragmentUniforms, "S", "0 4 8 72 / 76, 4"},
	{cstruct.Metal, fragmentUniforms, "S", "0 4 8 72 / 76, 4"},
	{cstruct.Std140, fragmentUniforms, "S", "0 4 16 272 / 288, 16"},
	{cstruct.Std430, fragmentUniforms, "S", "0 4 8 72 / 76, 4"},
	{cstruct.AMD64, "Test { double v0; int v1; }", "Test", "0 8 / 16, 8"},
	{cstruct.AMD64, "Color { float r, g, b, a; }\nFrameInfo { Color color; bool isColorDirty; float depth; bool isDepthDirty; }", "FrameInfo", "0 16 20 24 / 28, 4"},
	{cstruct.AMD64, "Test { double v0; int v1; }\nTest2 { int v0; Test v1; }", "Test2", "0 8 / 24, 8"},
	{cstruct.I386, "struct S { char c; double d; long long n; };", "struct S", "0 4 12 / 20, 4"},
	{cstruct.ARM, "#include <stdio.h>\n#include <stdint.h>\nstruct S { uint8_t c; size_t n; FILE *f; };", "S", "0 4 8 / 12, 4"},
	{cstruct.AMD64, "typedef char uint32_t; struct S { uint32_t a, b; };", "S", "0 1 / 2, 1"},
	{cstruct.AMD64, "struct stat { int n; }; int stat(void); static int f(void) { return 1; } struct S { struct stat s; };", "S", "0 / 4, 4"},
	{cstruct.AMD64, "#define N 2\n#pragma pack(push, a, N)\n#pragma pack(push, 1)\n#pragma pack(pop, a)\nstruct S { char c; int n; };", "S", "0 4 / 8, 4"},
	{cstruct.AMD64, "#define PACK(d) _Pragma(\"pack(push, 1)\") d _Pragma(\"pack(pop)\")\nPACK(struct S { char c; int n; });", "S", "0 1 / 5, 1"},
	{cstruct.AMD64, "#define PAD2(n) char pad##n\n#define PAD(n) PAD2(n)\nstruct S { PAD(__LINE__);\nPAD\n(\n__LINE__); };", "S", "0 1 / 2, 1"},
	{cstruct.AMD64, "struct T { int a; short b[3]; }; int v[5]; struct S { char a[sizeof(((struct T *)0)->b)], b[sizeof v / sizeof v[0]], c[offsetof(struct T, b[1])], d[sizeof \"ab\"]; };", "S", "0 6 11 17 / 20, 1"},
	{cstruct.AMD64, "enum e : uint8_t { A = 'a' - 95, B }; struct S { enum e e; alignas(4) char c[B]; };", "S", "0 4 / 8, 4"},
	{cstruct.AMD64, "#include <caml/mlvalues.h>\nCAMLprim value f(value v) { return v; }\nstruct S { char c; value v; };", "S", "0 8 / 16, 8"},
	{cstruct.AMD64, "#include <xmmintrin.h>\n#include <immintrin.h>\nstruct S { char c; __m128 a; __m256i b; };", "S", "0 16 32 / 64, 32"},
	{cstruct.AMD64, "class S { public: char c; private: int n; };", "S", "0 4 / 8, 4"},

	{cstruct.Metal, "", "bool", "/ 1, 1"},
	{cstruct.Metal, "", "half", "/ 2, 2"},
	{cstruct.Metal, "", "half3", "/ 8, 8"},
	{cstruct.Metal, "", "float3", "/ 16, 16"},
	{cstruct.Metal, "", "packed_float3", "/ 12, 4"},
	{cstruct.Metal, "", "float3x3", "/ 48, 16"},
	{cstruct.Metal, "", "half3x3", "/ 24, 8"},
	{cstruct.Metal, "", "matrix_float4x2", "/ 32, 8"},
	{cstruct.Metal, `#include <metal_stdlib>
		using namespace metal;
		constant int N = 2;
		struct S {
			float4 position [[position]];
			array<vec<half, 2>, N> uv;
			simd::float3 normal = {0, 0, 1};
			device const float *data;
			static constexpr constant int unused = 1;
			S() : data(0) {}
			float length() const { return 1; }
			packed_half3 last;
		};
		vertex S main0(constant S &s [[buffer(0)]]) { return s; }`, "S", "0 16 32 48 56 / 64, 16"},
	{cstruct.Metal, "uniform float a; uniform vec3 b;", "Uniforms", "0 16 / 32, 16"},

	{cstruct.Std140, "precision highp float; uniform float val0; uniform sampler2D s; uniform bool val1;\n" +
		"layout(location = 2) uniform lowp float val2[16]; uniform int val3 = 1; in vec2 uv;", "Uniforms", "0 4 16 272 / 288, 16"},
	{cstruct.Std430, "buffer B { vec3 a; float b; float[2] c; vec2 rest[]; };", "B", "0 12 16 24 / 32, 16"},
	{cstruct.Std140, "layout(push_constant) uniform P { layout(offset = 16) float a[2]; float b; } p;", "P", "16 24 / 28, 4"},
	{cstruct.Std140, "layout(row_major) uniform; uniform B { mat2x3 m; float f; };", "uniform B", "0 48 / 64, 16"},
}

func TestKnownLayouts(t *testing.T) {
	for _, c := range knownLayouts {
		if got := inBytes(lookup(t, parse(t, c.abi, c.source), c.name)); got != c.want {
			t.Errorf("%s of %q on %s: got %s, want %s", c.name, c.source, c.abi, got, c.want)
		}
	}
}

var refusals = []struct {
	abi          cstruct.ABI
	source, want string
}{
	{cstruct.AMD64, "/* two\n lines */\n#define X \\\n 1\nstruct S {\n int a;\n thing b;\n};", "t.h:7: no such type: thing"},
	{cstruct.AMD64, "struct S {\n int a\n int b;\n};", "t.h:2: expected ';'"},
	{cstruct.AMD64, "struct S {\n int a;", `t.h:1: "{" is never closed`},
	{cstruct.AMD64, "struct T;\nstruct S { struct T t; };", "t.h:2: no such type: struct T"},
	{cstruct.AMD64, "struct S {\n struct S s; };", "t.h:2: a type contains itself"},
	{cstruct.AMD64, "struct S { int a; };\nstruct S { long a; };", "t.h:2: S is already defined at t.h:1"},
	{cstruct.AMD64, "struct S { int a, a; };", "t.h:1: member a: it is declared twice"},
	{cstruct.AMD64, "struct S { char c : 9; };", "t.h:1: member c: char cannot hold"},
	{cstruct.AMD64, "struct S { char c[-1]; };", "t.h:1: a size cannot be negative"},
	{cstruct.AMD64, "struct S { char c[1 / 0]; };", "t.h:1: division by zero"},
	{cstruct.I386, "struct S { int c[1 << 30]; };", "t.h:1: an array of 1073741824 elements of int is too large"},
	{cstruct.AMD64, "struct S { int n; char c[n]; int after; };", "t.h:1: member c: its length is not a constant"},
	{cstruct.AMD64, "struct S { _Alignas(3) char c; };", "t.h:1: alignment 3 is not a power of two"},
	{cstruct.AMD64, "struct S { char c; int n; } __packed;", "t.h:1: __packed is not defined"},
	{cstruct.AMD64, "struct S { char c; int n; } ALIGNED(8);", "t.h:1: ALIGNED is not defined"},
	{cstruct.AMD64, "typedef struct { char c; int n; } PACKED S;", "t.h:1:"},
	{cstruct.AMD64, "BEGIN\nstruct S { int n; };", "t.h:1: unknown word BEGIN"},
	{cstruct.AMD64, "struct S { HEAD\n int n; };", "t.h:1: unknown word HEAD"},
	{cstruct.AMD64, "struct S { int n : 1; } __attribute__((ms_struct));", "t.h:1: the attribute ms_struct"},
	{cstruct.AMD64, "\n#pragma pack(3)", "t.h:2: #pragma pack takes 1, 2"},
	{cstruct.AMD64, "/*\n\n*/\n#error no", "t.h:4: no"},
	{cstruct.AMD64, "#if 1\nstruct S { int n; };", "t.h:"},
	{cstruct.AMD64, "struct S { int n; }; /* open", "t.h:"},
	{cstruct.AMD64, "struct S { vec3 v; };", "t.h:1: no such type: vec3 belongs to shaders"},
	{cstruct.ARM, "struct S { __int128 n; };", "t.h:1: no such type: __int128 does not exist in arm"},
	{cstruct.Metal, "struct S { double d; };", "t.h:1: no such type: double does not exist in metal"},
	{cstruct.Metal, "struct B { int n; };\nstruct S : B { int m; };", "t.h:2: S inherits"},
	{cstruct.Std140, "layout(shared) uniform S { float f; };", "t.h:1: layout(shared) is not supported"},
	{cstruct.Std140, "uniform S { vec4 a;\n layout(offset = 8) float b; };", "t.h:2: offset 8 of b"},
	{cstruct.Std430, "struct S { int *p; };", "t.h:1: GLSL has no pointers"},
	{cstruct.AMD64, "struct S { char c" + strings.Repeat("[1]", 300) + "; };", "t.h:1: types nest more than 256"},
	{cstruct.AMD64, "struct S { char " + strings.Repeat("*", 5000) + "c; };", "t.h:1: the declaration nests too deeply"},
	{cstruct.AMD64, strings.Repeat("(", 5000), "t.h:1: brackets nest more than 256"},
	{cstruct.AMD64, "struct S { char c[1" + strings.Repeat("+1", 20000) + "]; };", "t.h:1: definitions depend on each other"},
	{cstruct.AMD64, strings.Repeat("#if 1\n", 5000), "t.h:1001: #if nests more than"},
	{cstruct.AMD64, "#if " + strings.Repeat("!", 50000) + "1\n#endif", "t.h:1: a condition is longer"},
	{cstruct.AMD64, "\x7fELF\x00\x00", "t.h is not text"},
}

func TestRefusals(t *testing.T) {
	for _, c := range refusals {
		f, err := cstruct.Parse("t.h", []byte(c.source), cstruct.Options{ABI: c.abi})
		if err == nil {
			_, err = f.Lookup("S")
		}
		if err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%.80q: got %v, want %s", c.source, err, c.want)
		}
	}
}

func TestIncludes(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"once.h": "#pragma once\nstruct T { long n; };", "loop.h": `#include "loop.h"`, "bad.h": "\nstruct B { thing t; };",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	options := cstruct.Options{ABI: cstruct.AMD64, IncludeDirs: []string{dir}}
	f, err := cstruct.Parse("t.h", []byte("#include <once.h>\n#include <once.h>\n#include <bad.h>\nstruct S { struct T t; };"), options)
	if err != nil {
		t.Fatal(err)
	}
	var listed []string
	for typ, err := range f.Types() {
		listed = append(listed, fmt.Sprint(typ.Name, " ", typ.Size, " ", err))
	}
	if got := strings.Join(listed, ";"); got != "struct S 8 <nil>" {
		t.Errorf("the file's own types are %s", got)
	}
	if _, err := f.Lookup("B"); err == nil || !strings.Contains(err.Error(), "bad.h:2:") {
		t.Errorf("a fault in an included file: %v", err)
	}
	for header, want := range map[string]string{"loop.h": "include itself", ".": "not a regular file"} {
		if _, err := cstruct.Parse("t.h", []byte("#include <"+header+">"), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("including %s: %v", header, err)
		}
	}
}

func TestSourcesAsPeopleSaveThem(t *testing.T) {
	const clean = "// café\n#define N \\\n 3\nstruct S {\n\tchar c[N];\n\tint n;\n};\n"
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for name, source := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"BOM": "\ufeff" + clean, "UTF-16": wide, "Latin-1": strings.ReplaceAll(clean, "é", "\xe9"),
		"no last newline": strings.TrimSpace(clean), "pasted": strings.ReplaceAll(clean, " ", "\u00a0"),
	} {
		if got := inBytes(lookup(t, parse(t, cstruct.AMD64, source), "S")); got != "0 4 / 8, 4" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

// exercise does with a file all that a command might, and checks what holds of any layout.
func exercise(t *testing.T, f *cstruct.File, data []byte) {
	for typ, err := range f.Types() {
		if err != nil {
			continue
		}
		for _, field := range typ.Fields {
			if field.Offset < 0 || !field.BitField && field.Offset+field.Type.Size > typ.Size {
				t.Fatalf("%s lies outside %s", field.Name, typ.Declaration())
			}
		}
		if best, _, err := typ.Reorder(); err == nil && (best.Size > typ.Size || best.Declaration() == "") {
			t.Fatalf("reordering spoilt %s", typ.Declaration())
		}
		for record := range typ.Records(data, cstruct.Format{}) {
			_ = record.Value.String()
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range knownLayouts {
		f.Add(string(c.abi), c.source)
	}
	for _, c := range refusals {
		f.Add(string(c.abi), c.source[:min(len(c.source), 500)])
	}
	source, _ := randomC(1, 3, false)
	f.Add("arm", source)
	f.Fuzz(func(t *testing.T, abi, source string) {
		if strings.Contains(source, "include") || strings.Contains(source, "import") {
			return // stay off the disk
		}
		if file, err := cstruct.Parse("t.h", []byte(source), cstruct.Options{ABI: cstruct.ABI(abi), ForRecords: true}); err == nil {
			exercise(t, file, []byte("\x02\x00\x00\x00some bytes that might be a record or two"))
		}
	})
}
