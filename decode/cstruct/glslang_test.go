package cstruct_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/cstruct"
)

func (g *generator) glslMembers(inBlock bool) (text string) {
	for range 1 + g.IntN(6) {
		typ := pick(g, "float", "int", "uint", "bool", "double", "vec2", "vec3", "vec3", "vec4", "ivec3", "bvec2", "uvec4",
			"dvec2", "dvec3", "mat2", "mat3", "mat4", "mat2x3", "mat3x2", "mat4x2", "dmat3", "dmat2x4")
		if len(g.records) > 0 && g.oneIn(5) {
			typ = pick(g, g.records...)
		}
		if inBlock && g.oneIn(4) {
			text += pick(g, "layout(row_major) ", "layout(column_major) ", "layout(align = 32) ")
		}
		text += typ + " " + g.name() + pick(g, "", "", "", "[2]", "[N]", "[2][COUNT]") + "; "
	}
	return text
}

// randomShader returns a shader with a dozen blocks that are called B0, B1...
func randomShader(seed uint64, abi cstruct.ABI) string {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1))}
	source, uses := "#version 450\n#define COUNT 2\nconst int N = COUNT + 1;\n", ""
	for i := range 3 {
		source += fmt.Sprintf("struct S%d { %s};\n", i, g.glslMembers(false))
		g.records = append(g.records, fmt.Sprint("S", i))
	}
	storage := map[cstruct.ABI]string{cstruct.Std140: "uniform", cstruct.Std430: "buffer"}[abi]
	for i := range 12 {
		source += fmt.Sprintf("layout(%s%s) %s B%d { %sfloat last; } b%[4]d;\n", abi, pick(g, "", "", ", row_major"), storage, i, g.glslMembers(true))
		uses += fmt.Sprintf(" + b%d.last", i)
	}
	return source + "out float colour;\nvoid main() { colour = 0.0" + uses + "; }\n"
}

// What Declaration writes must be GLSL, and mean to glslang what Reorder says it does.
func TestReorderedBlocksEqualGlslang(t *testing.T) {
	source := randomShader(100, cstruct.Std140)
	f := parse(t, cstruct.Std140, source)
	structs, _, _ := strings.Cut(source, "layout(std140")
	for i := range 3 {
		best, _, err := lookup(t, f, fmt.Sprint("B", i)).Reorder()
		if err != nil {
			t.Fatal(err)
		}
		shader := structs + best.Declaration() + "out float colour;\nvoid main() { colour = last; }\n"
		_, report := compile(t, "glslangValidator", "t.frag", shader, "-l", "-q")
		if offset, _ := best.Offset("last"); !strings.Contains(report, fmt.Sprintf("last: offset %d,", offset)) {
			t.Errorf("last is not at %d in\n%s\n%s", offset, shader, report)
		}
	}
}

func TestBlocksThatNameNoLayoutEqualVulkans(t *testing.T) {
	const source = `#version 450
layout(binding = 0) buffer Plain { float a[4]; float last; } plain;
layout(binding = 1) uniform Uniform { float a[4]; float last; } u;
layout(std140) buffer;
layout(binding = 2) buffer Later { float a[4]; float last; } later;
void main() { plain.last = u.last + later.last; }
`
	_, report := compile(t, "glslangValidator", "t.comp", source, "-V", "-l", "-q")
	f, err := cstruct.Parse("t.comp", []byte(source), cstruct.Options{ABI: cstruct.Std140, VulkanBuffers: true})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"Plain", "Uniform", "Later"} {
		if offset, _ := lookup(t, f, name).Offset("last"); !strings.Contains(report, fmt.Sprintf("%s.last: offset %d,", name, offset)) {
			t.Errorf("%s.last is not at %d in\n%s", name, offset, report)
		}
	}
}

func TestRandomBlocksEqualGlslang(t *testing.T) {
	member := regexp.MustCompile(`(?m)^(B\d+)\.(\S+): offset (\d+),`)
	for _, abi := range []cstruct.ABI{cstruct.Std140, cstruct.Std430} {
		for seed := range count(5, 100) {
			source := randomShader(uint64(seed), abi)
			_, report := compile(t, "glslangValidator", "t.frag", source, "-l", "-q", "--reflect-all-block-variables")
			// A block's own qualifier outranks the ABI that the file is read for.
			f := parse(t, cstruct.Std140, source)
			members := member.FindAllStringSubmatch(report, -1)
			if strings.Count(report, ".last: offset") != 12 {
				t.Fatalf("unexpected report:\n%s", report)
			}
			for _, m := range members {
				if got, err := lookup(t, f, m[1]).Offset(m[2]); err != nil || fmt.Sprint(got) != m[3] {
					t.Fatalf("%s.%s: got %d (%v), glslang says %s in\n%s", m[1], m[2], got, err, m[3], source)
				}
			}
		}
	}
}
