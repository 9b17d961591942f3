package cstruct

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/decode/cstruct/internal/cdecl"
	"github.com/camlscope/camlscope/internal/lazy"
)

// scalar returns a nameless type with its natural alignment.
func (a ABI) scalar(kind Kind, size int64) *Type {
	t := &Type{Kind: kind, ABI: a, Size: size, Align: max(1, size&-size)}
	if size == 8 {
		t.Align = a.rules().align8
	}
	return t
}

// builtin returns the type that name has without a declaration, or nil. A
// source's own definition of a name comes first.
func (a ABI) builtin(name string, rowMajor bool) *Type {
	var t *Type
	if a.language() == cdecl.C {
		t = a.cType(name)
	} else {
		t = a.shaderType(name, rowMajor)
	}
	if t == nil {
		return nil
	}
	t.ocaml = name == ocamlValue
	return t.spelt(spelling{base: name})
}

func (a ABI) cType(name string) *Type {
	if part, ok := strings.CutPrefix(name, "_Complex "); ok {
		t := a.cType(part)
		if t != nil {
			t, _ = t.Array(2) // nil if it cannot be made
		}
		return t
	}
	if plain, ok := strings.CutPrefix(name, "atomic_"); ok {
		short := map[string]string{"flag": "bool", "schar": "signed char", "llong": "long long", "ullong": "uint64_t"}
		if t := a.integer(cmp.Or(short[plain], plain)); t != nil {
			return t.atomic()
		}
	}
	if name == "va_list" || name == "__builtin_va_list" || name == "__gnuc_va_list" {
		t := a.scalar(Opaque, a.rules().word)
		t.Size = map[ABI]int64{AMD64: 24, ARM64: 32, I386: 4, ARM: 4}[a]
		return t
	}
	return cmp.Or(a.float(name), a.integer(name))
}

// integer knows C's integers, and the names that people use without an include.
func (a ABI) integer(name string) *Type {
	rules := a.rules()
	switch name {
	case "bool", "_Bool":
		return a.scalar(Bool, 1)
	case "char":
		t := a.scalar(Int, 1)
		t.format = character
		if rules.unsignedChar {
			t.Kind = Uint
		}
		return t
	case "wchar_t":
		if rules.unsignedChar {
			return a.scalar(Uint, 4)
		}
		return a.scalar(Int, 4)
	}
	for _, row := range []struct {
		size             int64
		signed, unsigned string
	}{
		{1, "signed char,int8_t,int_least8_t", "unsigned char,uint8_t,uint_least8_t,uchar"},
		{2, "short,int16_t,int_least16_t", "unsigned short,uint16_t,uint_least16_t,char16_t,ushort"},
		{4, "int,int32_t,int_least32_t", "unsigned int,uint32_t,uint_least32_t,char32_t,wint_t,uint"},
		{8, "long long,int64_t,int_least64_t,intmax_t", "unsigned long long,uint64_t,uint_least64_t,uintmax_t"},
		{rules.word, "long,ssize_t,ptrdiff_t,intptr_t,intnat,value", "unsigned long,size_t,uintptr_t,uintnat,mlsize_t,ulong"},
		{16, "__int128,__int128_t", "unsigned __int128,__uint128_t"},
	} {
		switch {
		case row.size > 2*rules.word:
		case strings.Contains(","+row.signed+",", ","+name+","):
			return a.scalar(Int, row.size)
		case strings.Contains(","+row.unsigned+",", ","+name+","):
			return a.scalar(Uint, row.size)
		}
	}
	return nil
}

func (a ABI) float(name string) *Type {
	switch name {
	case "_Float16", "__fp16":
		return a.scalar(Float, 2)
	case "__bf16":
		t := a.scalar(Float, 2)
		t.format = bfloat
		return t
	case "float", "_Float32":
		return a.scalar(Float, 4)
	case "double", "_Float64", "_Float32x":
		return a.scalar(Float, 8)
	case "long double", "_Float64x":
		t := a.scalar(Float, a.rules().longDouble)
		if a == AMD64 || a == I386 {
			t.format = x87
		}
		return t
	case "__float128", "_Float128":
		return a.scalar(Float, 16)
	}
	return nil
}

// Shaders name a vector or a matrix after its scalar (float3, half4x2) or by a
// prefix (ivec3, dmat4x2). Both ways are read under every shader ABI.
var (
	metalName = lazy.Regexp(`^(?:simd_|vector_|matrix_)?(packed_)?([a-z]+)([2-4])(?:x([2-4]))?$`)
	glslName  = lazy.Regexp(`^([bdiu]?|f16|f32|f64|[iu](?:8|16|32|64))(vec|mat)([2-4])(?:x([2-4]))?$`)
)

func (a ABI) shaderType(name string, rowMajor bool) *Type {
	var elem *Type
	var columns, rows string
	packed := false
	if m := glslName().FindStringSubmatch(name); m != nil {
		elem, columns, rows = a.shaderScalar(glslScalar(m[1])), m[3], m[4]
		if m[2] == "mat" && rows == "" {
			rows = columns
		}
	} else if m := metalName().FindStringSubmatch(name); m != nil {
		packed, elem, columns, rows = m[1] != "", a.shaderScalar(m[2]), m[3], m[4]
	} else {
		return a.shaderScalar(name)
	}
	n, _ := strconv.ParseInt(columns, 10, 64)
	length, _ := strconv.ParseInt(rows, 10, 64)
	switch {
	case elem == nil, packed && (a != Metal || rows != ""), rows != "" && elem.Kind != Float:
		return nil
	case rows == "":
		return elem.shaderVector(n, packed)
	case rowMajor:
		n, length = length, n
	}
	matrix, _ := elem.shaderVector(length, false).Array(n) // four vectors always fit
	return matrix
}

// glslScalar returns the scalar that the prefix of a vector's name stands for.
func glslScalar(prefix string) string {
	switch {
	case prefix == "":
		return "float"
	case len(prefix) == 1:
		return map[string]string{"b": "bool", "d": "double", "i": "int", "u": "uint"}[prefix]
	}
	return map[byte]string{'f': "float", 'i': "int", 'u': "uint"}[prefix[0]] + prefix[1:] + "_t"
}

func (a ABI) shaderScalar(name string) *Type {
	var t *Type
	switch {
	case name == "half", name == "float16_t":
		t = a.float("_Float16")
	case name == "float", name == "float32_t", a == Metal && name == "atomic_float":
		t = a.float("float")
	case a == Metal && name == "bfloat":
		t = a.float("__bf16")
	case a == Metal && !strings.Contains(name, "128"):
		t = a.integer(strings.TrimPrefix(name, "atomic_"))
	case a == Metal:
	case name == "double", name == "float64_t":
		t = a.float("double")
	case name == "bool":
		t = a.scalar(Bool, 4)
	case name == "unsigned int", strings.HasPrefix(strings.TrimPrefix(name, "u"), "int"):
		t = a.integer(name)
	}
	if t == nil {
		return nil
	}
	return t.spelt(spelling{base: name})
}

// shaderVector returns n elements of t. Three are aligned like four; Metal
// also pads them, while GLSL lets the next member use the gap.
func (t *Type) shaderVector(n int64, packed bool) *Type {
	v := Type{Kind: Array, ABI: t.ABI, Size: n * t.Size, Align: ceilPow2(n) * t.Size, Elem: t, Len: n, Stride: t.Size, depth: 1}
	if packed {
		v.Align = t.Align
	} else if t.ABI == Metal {
		v.Size = v.Align
	}
	return v.spelt(spelling{base: t.Name + strconv.FormatInt(n, 10)})
}
