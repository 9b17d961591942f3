package argflow

import (
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
)

const entry core.Addr = 0x1000

var rax, rbx = Place{Register, 0}, Place{Register, 3}

// function has two arguments, and in it each call keeps only the slot at the stack pointer alive.
func function(code []byte) Function {
	return Function{
		Entry: entry, Code: code, Args: []Place{rax, rbx},
		Call:       func(_, _ core.Addr) Call { return Call{Collects: true, LiveOffsets: []int64{0}} },
		IsTailCall: func(core.Addr) bool { return false },
		Int32:      func(core.Addr) (int32, bool) { return 0, false },
	}
}

func assemble(t testing.TB, text string) []byte {
	t.Helper()
	code, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		t.Fatal(err)
	}
	return code
}

// sub $16,%rsp; mov %rax,(%rsp); mov %rbx,8(%rsp); call; nop
const spillAndCall = "4883ec10 48890424 48895c2408 e800000000 90"

func TestCopiesAtTheLastInstruction(t *testing.T) {
	for name, c := range map[string]struct {
		code string
		want map[Place]Copy
	}{
		"a call loses registers, and a dead slot goes stale": {spillAndCall, map[Place]Copy{{Stack, -24}: {0, false}, {Stack, -16}: {1, true}}},
		// test $1,%al; je over; mov $1,%ebx; over: nop
		"one path that overwrites is enough": {"a801 7405 bb01000000 90", map[Place]Copy{rax: {Arg: 0}}},
		// top: add $2,%rax; jne top; nop
		"a loop overwrites": {"4883c002 75fa 90", map[Place]Copy{rbx: {Arg: 1}}},
		// idiv %rcx; nop
		"a division overwrites rax unsaid": {"48f7f9 90", map[Place]Copy{rbx: {Arg: 1}}},
		// mov %eax,%ebx; nop
		"half a word is no copy": {"89c3 90", map[Place]Copy{rax: {Arg: 0}}},
	} {
		code := assemble(t, c.code)
		if got := Analyse(function(code)).Before(entry.Add(int64(len(code) - 1))); !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestLive(t *testing.T) {
	for name, c := range map[string]struct {
		code string
		at   int64
		want []Place
	}{
		"a register on its way to a live slot":  {spillAndCall, 4, []Place{rax}},
		"the slot itself, and not the dead one": {spillAndCall, 13, []Place{{Stack, -24}}},
		"nothing after the last call":           {spillAndCall, 18, nil},
		// mov %rbx,8(%rax), and then as before
		"not a block that is being filled": {"48895808" + spillAndCall, 0, nil},
	} {
		fn := function(assemble(t, c.code))
		if got := Analyse(fn).Live(fn, entry.Add(c.at)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func FuzzAnalyse(f *testing.F) {
	f.Add(assemble(f, spillAndCall))
	f.Add(assemble(f, "4c8d1d08000000 4153 41ff7610 50 ebfd c3"))
	f.Fuzz(func(t *testing.T, code []byte) {
		flow := Analyse(function(code))
		for pc := range flow.before {
			for _, c := range flow.Before(pc) {
				if c.Arg > 1 {
					t.Errorf("argument %d came from nowhere", c.Arg)
				}
			}
		}
	})
}
