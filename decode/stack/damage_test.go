package stack_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/fixture"
)

// dumped returns an uncompressed snapshot of stops.ml inside its callbacks, and the main thread there.
func dumped(t *testing.T, c fixture.Compiler, bytecode bool) (snapshot []byte, main stack.Thread) {
	t.Helper()
	p := c.Build(t, program(bytecode, "stubs.c", "oracle.ml", "stops.ml")).Start(t)
	p.Next(t)
	file := filepath.Join(t.TempDir(), "snapshot")
	inspect(t, p.Target(), stack.Options{}, func(target *decode.Target, r stack.Report) {
		main = r.Threads[0]
		must(t, target.Process().Dump(t.Context(), file))
	})
	snapshot, err := os.ReadFile(file)
	must(t, err)
	return snapshot, main
}

func word(w uint64) []byte { return binary.LittleEndian.AppendUint64(nil, w) }

// A smashed return address costs its own frame, not those beyond it.
func TestSmashedStack(t *testing.T) {
	for _, name := range []string{"4.14", "5.3"} {
		snapshot, main := dumped(t, fixture.Named(t, name), false)
		for _, f := range main.Frames {
			if f.Function == "Stdlib__List.iter" || f.Function == "stub_block" {
				damaged := filepath.Join(t.TempDir(), "damaged")
				must(t, os.WriteFile(damaged, smash(snapshot, uint64(f.PC)), 0o600))
				trace := stacks(t, damaged).Threads[0].Trace
				checkOrder(t, trace, "stub_ready", "Stops.blocked", "stub_call", "stub_call", "Stops.in_callback", "main")
				if trace.Incomplete == "" {
					t.Errorf("%s: the loss of %s is not reported:%s", name, f.Function, show(trace))
				}
			}
		}
	}
}

// smash overwrites a return address wherever it is not followed by a frame
// size, as it is in its descriptor.
func smash(snapshot []byte, pc uint64) []byte {
	damaged := bytes.Clone(snapshot)
	for at := 0; at+16 <= len(damaged); at += 8 {
		size := binary.LittleEndian.Uint16(damaged[at+8:])
		if bytes.Equal(damaged[at:at+8], word(pc)) && (size&3 != 1 || size < 16 || size > 256) {
			copy(damaged[at:], "AAAAAAAA")
		}
	}
	return damaged
}

// TestRandomDamage swaps words near the return addresses of a stack.
// Any report will do, as long as one comes.
func TestRandomDamage(t *testing.T) {
	eachBackend(t, 4, func(t *testing.T, c fixture.Compiler, bytecode bool) {
		rounds := 10
		if fixture.Long() {
			rounds = 300
		} else if c.Name != "4.14" && c.Name != "5.3" {
			t.Skip("one release of each family is enough")
		}
		snapshot, main := dumped(t, c, bytecode)
		pcs := map[uint64]bool{}
		for _, f := range main.Frames {
			pcs[uint64(f.PC)] = true
		}
		const reach = 12 * 8
		var places []int
		for at := 4096; at+reach < len(snapshot); at += 8 {
			if pcs[binary.LittleEndian.Uint64(snapshot[at:])] {
				places = append(places, at)
			}
		}
		random := rand.New(rand.NewPCG(3, 4))
		place := func() int { return places[random.IntN(len(places))] + random.IntN(2*reach)&^7 - reach }
		file := filepath.Join(t.TempDir(), "damaged")
		for range rounds {
			damaged := bytes.Clone(snapshot)
			for range 8 {
				copy(damaged[place():], snapshot[place():][:8])
			}
			must(t, os.WriteFile(file, damaged, 0o600))
			inspect(t, file, stack.Options{Values: true}, func(_ *decode.Target, r stack.Report) {
				if len(r.Threads) == 0 || len(r.Threads[0].Frames) == 0 {
					t.Error("the top frame is lost")
				}
			})
		}
	})
}
