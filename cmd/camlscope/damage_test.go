package main

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/camlscope/camlscope/internal/fixture"
)

// damagedCommands are run on each damaged core, with EXPR for a rich value.
var damagedCommands = []string{
	"info CORE",
	"print CORE EXPR",
	"print CORE EXPR --raw --json",
	"print CORE EXPR --type _ --dot",
	"explain CORE EXPR",
	"globals CORE",
	"stack CORE --values",
	"tasks CORE --values",
	"export CORE EXPR",
	"find CORE --garbage --where '.(0) = 1'",
	"heap CORE --by type",
	"heap CORE --by closure",
	"size CORE EXPR",
	"top CORE",
	"why CORE EXPR",
	"find CORE --string 1",
	"profile CORE -o profile",
	"diff WHOLE CORE",
	"verify CORE",
	"dump CORE -o snapshot",
}

// TestDamagedCores runs every command on cores with random damage, under caps on
// memory and time. A command may fail, but only with a message of its own.
func TestDamagedCores(t *testing.T) {
	assorted := fixture.Program{Sources: []string{"core/assorted.ml", "core/waiting.ml"}, Libraries: []string{"unix", "threads"}}
	bytecode := assorted
	bytecode.Bytecode = true
	shop := fixture.Program{Sources: []string{"shop/shop_stubs.c", "shop/server.ml", "shop/fiber.ml", "shop/shop.ml"}}
	seeds := uint64(2)
	if fixture.Long() {
		seeds = 100
	}
	for i, c := range []struct {
		name, compiler string
		program        fixture.Program
		expr           string
		snapshot       bool
	}{
		{"4.14", "4.14", assorted, "Assorted.all", false},
		{"5.3", "5.3", assorted, "Assorted.all", false},
		{"bytecode", "5.3", bytecode, "Assorted.all", false},
		{"snapshot", "5.3", shop, "Server", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			whole := fixture.Named(t, c.compiler).Build(t, c.program).Start(t).KernelCore(t)
			if c.snapshot {
				fixture.Run(t, "", "camlscope", "dump", whole, "-o", whole)
			}
			fixture.Run(t, "", "camlscope", "print", whole, c.expr)
			original := readDamageable(t, whole)
			for seed := range seeds {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					dir := t.ArtifactDir() // kept with -artifacts
					if err := os.WriteFile(filepath.Join(dir, "core"), original.damage(rand.New(rand.NewPCG(seed, uint64(i)))), 0o600); err != nil {
						t.Fatal(err)
					}
					for _, line := range damagedCommands {
						runCapped(t, dir, strings.NewReplacer("CORE", "core", "WHOLE", whole, "EXPR", c.expr).Replace(line))
					}
				})
			}
		})
	}
}

func runCapped(t *testing.T, dir, line string) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	const caps = "ulimit -c 0; ulimit -t 10; ulimit -d 1000000; " // seconds of processor time, and kilobytes
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", caps+"exec camlscope "+line)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	status := cmd.ProcessState.ExitCode()
	if status != 0 && status != 3 && (status != 1 || !strings.Contains(stderr.String(), "camlscope: ")) {
		t.Errorf("camlscope %s: %v\n%.3000s", line, err, stderr.String())
	}
	if bytes.ContainsAny(append(stdout, stderr.String()...), "\x00\a\b\r\x1b\x7f\u009b") {
		t.Errorf("camlscope %s wrote a control character", line)
	}
}

// A damageable is a core, and the offsets of the words in it that are not zero,
// by segment. The headers count as one.
type damageable struct {
	data     []byte
	segments [][]uint64
}

func readDamageable(t *testing.T, path string) damageable {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	d := damageable{data: data}
	headers := &elf.Prog{ProgHeader: elf.ProgHeader{Filesz: f.Progs[0].Off}}
	for _, prog := range append(f.Progs, headers) {
		var words []uint64
		for off := prog.Off; off+8 <= prog.Off+prog.Filesz; off += 8 {
			if binary.LittleEndian.Uint64(data[off:]) != 0 {
				words = append(words, off)
			}
		}
		// Much damage to a library's first page would only get the core refused.
		if len(words) > 0 && (prog.Type != elf.PT_LOAD || prog.Flags&elf.PF_W != 0) {
			d.segments = append(d.segments, words)
		}
	}
	return d
}

// damage returns a copy of the core with a few of its words wrong, or many.
func (d damageable) damage(r *rand.Rand) []byte {
	data, le := bytes.Clone(d.data), binary.LittleEndian
	for _, words := range d.segments {
		if r.IntN(3) == 0 {
			continue
		}
		for range len(words)>>(4+r.IntN(10)) + r.IntN(2) {
			i := r.IntN(len(words))
			old := le.Uint64(data[words[i]:])
			neighbour := le.Uint64(d.data[words[min(max(i+r.IntN(17)-8, 0), len(words)-1)]:])
			other := le.Uint64(d.data[words[r.IntN(len(words))]:])
			wrong := []uint64{
				0, ^uint64(0), r.Uint64(), neighbour, other, old ^ 1<<r.IntN(64), old + 8, old - 8,
				old&^0xff | uint64(244+r.IntN(12)), // a special tag
				old | 1<<(20+r.IntN(43)),           // a vast size
				0x1b5b324a1b5b324a,                 // terminal escapes
			}
			le.PutUint64(data[words[i]:], wrong[r.IntN(len(wrong))])
		}
	}
	if r.IntN(6) == 0 {
		return data[:r.IntN(len(data))]
	}
	return data
}
