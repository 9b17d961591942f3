package cstruct_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A generator writes random C structs that use every feature that bears on a layout.
type generator struct {
	*rand.Rand
	out     strings.Builder
	records []string // those defined so far that may be members
	names   []string // of all top-level records
	serial  int
	plain   bool // leave out what DWARF does not record
}

const generatorPrelude = `
typedef int low_int __attribute__((aligned(2)));
typedef short high_short __attribute__((aligned(8)));
typedef float v4 __attribute__((vector_size(16)));
typedef int v8 __attribute__((vector_size(32)));
typedef char v2 __attribute__((vector_size(2)));
typedef float e3 __attribute__((ext_vector_type(3)));
typedef unsigned wide __attribute__((mode(DI)));
typedef void callback(int, char *);
enum small { A, B = 3 };
enum negative { C = -1 };
enum large { D = 0x100000000 };
enum __attribute__((packed)) tiny { E = 200 };
enum medium { F = -200 } __attribute__((packed));
struct odd { char c[3]; };
`

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) name() string {
	g.serial++
	return fmt.Sprint("m", g.serial)
}

func randomC(seed uint64, count int, plain bool) (source string, names []string) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), plain: plain}
	g.out.WriteString(generatorPrelude)
	for i := range count {
		name := fmt.Sprint(pick(g, "struct", "struct", "struct", "union"), " s", i)
		packing := g.oneIn(6)
		if packing {
			fmt.Fprintf(&g.out, "#pragma pack(push, %d)\n", pick(g, 1, 2, 4, 8, 16))
		}
		flexible := ""
		if name[0] == 's' && g.oneIn(10) {
			flexible = pick(g, "char", "int", "double") + " rest[]; "
		}
		fmt.Fprintf(&g.out, "%s { %s%s}%s;\n", name, g.members(0), flexible, g.attributes(6))
		if packing {
			g.out.WriteString("#pragma pack(pop)\n")
		}
		g.names = append(g.names, name)
		if flexible == "" && i < 30 { // deeper nesting only makes them huge
			g.records = append(g.records, name)
		}
	}
	return g.out.String(), g.names
}

func (g *generator) attributes(rarity int) string {
	if !g.oneIn(rarity) {
		return ""
	}
	aligned := fmt.Sprintf("aligned(%d)", 1<<g.IntN(6))
	return " __attribute__((" + pick(g, "packed", "packed", aligned, aligned, "aligned", "packed, "+aligned) + "))"
}

func (g *generator) members(depth int) string {
	text := pick(g, "char ", "short ", "int ") + g.name() + "; "
	for range g.IntN(7) {
		if g.oneIn(2) {
			text += g.member(depth) + "; "
		} else {
			text = g.member(depth) + "; " + text
		}
	}
	return text
}

func (g *generator) member(depth int) string {
	switch n := g.IntN(20); {
	case n < 6:
		return g.bitField()
	case n < 7 && depth < 2:
		return fmt.Sprintf("%s { %s}%s %s", pick(g, "struct", "union"), g.members(depth+1), g.attributes(5), pick(g, "", g.name()))
	case n < 9 && len(g.records) > 0:
		return pick(g, g.records...) + " " + g.name() + pick(g, "", "", "[2]") + g.attributes(10)
	case n < 10:
		return fmt.Sprintf("_Alignas(%s) char %s", pick(g, "8", "16", "double", "long long", "0"), g.name())
	case n < 11 && !g.plain: // clang's DWARF for an odd-sized _Atomic is nonsense
		return fmt.Sprintf(pick(g, "void *%s", "callback *%s", "int (*%s)(void)", "char (*%s[2])[5]", "high_short %s", "_Atomic(struct odd) %s"), g.name())
	}
	scalar := pick(g, "char", "unsigned char", "_Bool", "short", "int", "unsigned", "long", "long long", "float", "double",
		"long double", "enum small", "enum negative", "enum large", "enum tiny", "enum medium", "low_int", "wide",
		"v2", "v4", "v8", "e3", "float _Complex", "double _Complex", "_Atomic long long", "__builtin_va_list")
	bounds := pick(g, "", "", "", "[3]", "[2][3]", "[0]", "[sizeof(long) + B]", "[__alignof__(double)]", "[(1u << 2) - 1 > -1 ? 1 : 2]")
	return scalar + " " + g.name() + bounds + g.attributes(10)
}

func (g *generator) bitField() string {
	type unit struct {
		name string
		bits int
	}
	u := pick(g, unit{"char", 8}, unit{"unsigned short", 16}, unit{"int", 32}, unit{"unsigned", 32}, unit{"long", 32},
		unit{"long long", 64}, unit{"_Bool", 1}, unit{"enum small", 32}, unit{"low_int", 32})
	if g.oneIn(5) && !g.plain {
		return fmt.Sprintf("%s : %d%s", u.name, pick(g, 0, g.IntN(u.bits+1)), g.attributes(15))
	}
	return fmt.Sprintf("%s %s : %d%s", u.name, g.name(), 1+g.IntN(u.bits), g.attributes(10))
}
