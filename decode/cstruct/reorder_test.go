package cstruct_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/cstruct"
)

// smallestByBruteForce lays out every order of the members from index i on.
func smallestByBruteForce(t *testing.T, abi cstruct.ABI, members []cstruct.Member, i int) int64 {
	if i == len(members) {
		typ, err := abi.Struct("", members...)
		if err != nil {
			t.Fatal(err)
		}
		return typ.Size
	}
	var sizes []int64
	for j := i; j < len(members); j++ {
		members[i], members[j] = members[j], members[i]
		sizes = append(sizes, smallestByBruteForce(t, abi, members, i+1))
		members[i], members[j] = members[j], members[i]
	}
	return slices.Min(sizes)
}

func TestReorderEqualsBruteForce(t *testing.T) {
	g := &generator{Rand: rand.New(rand.NewPCG(1, 2))}
	improved := 0
	for range count(300, 5000) {
		abi := pick(g, cstruct.AMD64, cstruct.I386, cstruct.ARM64, cstruct.ARM, cstruct.Std140, cstruct.Std430)
		source := "struct s { " + g.glslMembers(false) + "};"
		source = strings.NewReplacer("N", "3", "COUNT", "2").Replace(source)
		if triples[abi] != "" {
			source = generatorPrelude + "struct s { "
			for range 2 + g.IntN(5) {
				source += strings.ReplaceAll(g.member(2), "[0]", "") + "; "
			}
			source += "};"
		}
		typ := lookup(t, parse(t, abi, source), "s")
		var members []cstruct.Member
		for _, f := range typ.Fields {
			members = append(members, f.Member)
		}
		best, proven, err := typ.Reorder()
		if want := smallestByBruteForce(t, abi, members, 0); err != nil || !proven || best.Size != want || len(best.Fields) != len(members) {
			t.Fatalf("%s: got %v (proven %v, %v), want size %d for\n%s", abi, best, proven, err, want, typ.Declaration())
		}
		if best.Size < typ.Size {
			improved++
		}
	}
	if improved < 50 {
		t.Errorf("only %d structs could be improved, so this checks little", improved)
	}
}

func TestReorderAdmitsAnUnfinishedSearch(t *testing.T) {
	source := "struct s {"
	for i := range 120 { // two never share a unit, so the sum of the bits cannot be reached
		source += fmt.Sprintf(" char c%d; long long f%[1]d : %d;", i, 33+i%31)
	}
	typ := lookup(t, parse(t, cstruct.AMD64, source+"};"), "s")
	if best, proven, err := typ.Reorder(); err != nil || proven || best.Size >= typ.Size {
		t.Errorf("from %d bytes: got %d, proven %v, %v", typ.Size, best.Size, proven, err)
	}
}
