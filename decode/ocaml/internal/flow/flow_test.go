package flow

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
)

const entry core.Addr = 0x1000

// function has two arguments, and in it each call keeps only the slot at the stack pointer alive.
func function(arch core.Arch, code []byte) Function {
	second := map[core.Arch]int64{core.AMD64: 3, core.ARM64: 1}[arch]
	return Function{
		Arch: arch, Entry: entry, Code: code, Args: []Place{{Register, 0}, {Register, second}},
		Callee:      func(_, _ core.Addr) Callee { return Callee{Collects: true, LiveOffsets: []int64{0}} },
		CallsItself: func(core.Addr) bool { return false },
		Constant:    func(core.Addr, int64) (uint64, bool) { return 0, false },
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

// sub sp,sp,#16; str x0,[sp]; str x1,[sp,#8]; bl; nop
const spillAndCallARM = "ff4300d1 e00300f9 e10700f9 01000094 1f2003d5"

// last returns the state before the last instruction, which is a nop.
func last(arch core.Arch, code []byte) (*Flow, State) {
	f, nop := Analyse(function(arch, code)), map[core.Arch]int{core.AMD64: 1, core.ARM64: 4}[arch]
	return f, f.Before(entry.Add(int64(len(code) - nop)))
}

func TestCopiesOfArguments(t *testing.T) {
	for name, c := range map[string]struct {
		arch       core.Arch
		code, want string
	}{
		"a call loses registers, and a dead slot goes stale": {core.AMD64, spillAndCall, "{1 -16}=1 stale, {1 -24}=0"},
		"the same on arm64": {core.ARM64, spillAndCallARM, "{1 -16}=0, {1 -8}=1 stale"},
		// test $1,%al; je over; mov $1,%ebx; over: nop
		"one path that overwrites is enough": {core.AMD64, "a801 7405 bb01000000 90", "{0 0}=0"},
		// top: add $2,%rax; jne top; nop
		"a loop overwrites": {core.AMD64, "4883c002 75fa 90", "{0 3}=1"},
		// idiv %rcx; nop
		"a division overwrites rax unsaid": {core.AMD64, "48f7f9 90", "{0 3}=1"},
		// mov %eax,%ebx; nop
		"half a word is no copy": {core.AMD64, "89c3 90", "{0 0}=0"},
	} {
		var got []string
		_, state := last(c.arch, assemble(t, c.code))
		for held := range state.Copies() {
			if held.Value.Op == Argument {
				got = append(got, fmt.Sprintf("%v=%d%s", held.Place, held.Value.N, map[bool]string{true: " stale"}[held.Stale]))
			}
		}
		slices.Sort(got)
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

// Each is what ocamlopt makes of an operation on the tagged integers a and b.
func TestFingerprintsSeeThroughArithmetic(t *testing.T) {
	for name, c := range map[string]struct {
		arch core.Arch
		code string
		op   Op
	}{
		"lea -1(%rax,%rbx),%rax":                        {core.AMD64, "488d4418ff 90", Add},
		"sar %rbx; dec %rax; imul %rbx,%rax; inc %rax":  {core.AMD64, "48d1fb 48ffc8 480fafc3 48ffc0 90", Mul},
		"add x0,x0,x1; sub x0,x0,#1":                    {core.ARM64, "0000018b 000400d1 1f2003d5", Add},
		"eor x0,x0,x1; orr x0,x0,#1":                    {core.ARM64, "000001ca 000040b2 1f2003d5", Xor},
		"asr x1,x1,#1; sub x0,x0,#1; mul; add x0,x0,#1": {core.ARM64, "21fc4193 000400d1 007c019b 00040091 1f2003d5", Mul},
	} {
		f, state := last(c.arch, assemble(t, c.code))
		var s Sampler
		a, b := Apply(ShiftRightSigned, s.Of(f.Args[0]), Constant(1)), Apply(ShiftRightSigned, s.Of(f.Args[1]), Constant(1))
		for _, op := range []Op{Add, Sub, Mul, Xor} {
			tagged := Apply(Add, Apply(ShiftLeft, Apply(op, a, b), Constant(1)), Constant(1))
			if same := *s.Of(state.At(Place{Register, 0})) == *tagged; same != (op == c.op) {
				t.Errorf("%s: is it operation %d? %v", name, op, same)
			}
		}
	}
}

func FuzzAnalyse(f *testing.F) {
	f.Add(assemble(f, spillAndCall))
	f.Add(assemble(f, spillAndCallARM))
	f.Add(assemble(f, "4c8d1d08000000 4153 41ff7610 50 ebfd c3"))
	f.Fuzz(func(t *testing.T, code []byte) {
		for _, arch := range []core.Arch{core.AMD64, core.ARM64} {
			flow := Analyse(function(arch, code))
			var s Sampler
			for _, v := range flow.Values {
				s.Of(v)
				if v.Op == Argument && v.N > 1 {
					t.Errorf("argument %d came from nowhere", v.N)
				}
			}
			flow.Kept(entry)
		}
	})
}
