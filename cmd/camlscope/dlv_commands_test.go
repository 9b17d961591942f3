//go:build linux && amd64

package main

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/internal/fixture"
)

// A printed is a value as `print --json` gives it.
type printed struct {
	Kind, Text string
	Tag, Size  *int
	Fields     []printed
}

// asObj writes v as generate.ml describes it with Obj.
func (v printed) asObj() string {
	text := v.Text + " "
	switch v.Kind {
	case "string":
		text = fmt.Sprintf("%x ", regexp.MustCompile(`\\(\d{3}|.)`).ReplaceAllStringFunc(v.Text[1:len(v.Text)-1], func(escape string) string {
			if code, err := strconv.Atoi(escape[1:]); err == nil {
				return string([]byte{byte(code)})
			}
			return strings.NewReplacer("n", "\n", "t", "\t", "r", "\r", "b", "\b").Replace(escape[1:])
		}))
	case "double":
		if f, err := strconv.ParseFloat(strings.Replace(v.Text, "neg_", "-", 1), 64); err == nil && !math.IsNaN(f) {
			text = fmt.Sprintf("f%x ", math.Float64bits(f))
		}
	case "block", "double_array":
		text = ""
		for _, field := range v.Fields {
			text += field.asObj()
		}
	}
	if v.Tag == nil || v.Size == nil {
		return text
	}
	return fmt.Sprintf("(%d/%d %s) ", *v.Tag, *v.Size, text)
}

func TestDlvRandomValuesEqualObj(t *testing.T) {
	count := 300
	if fixture.Long() {
		count = 20_000
	}
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		t.Parallel()
		p := c.Build(t, fixture.Program{Sources: []string{"values/kinds_stubs.c", "values/generate.ml"}, Strip: true}).Start(t, "7", strconv.Itoa(count))
		args := []string{p.Fact(t, "values"), "--raw", "--json", "--depth", "0", "--length", "0"}
		check := func(source, reply string) {
			var all printed
			if err := json.Unmarshal([]byte(reply), &all); err != nil || len(all.Fields) != count {
				t.Fatalf("%s: %d values, %v, in %.300s", source, len(all.Fields), err, reply)
			}
			for i, want := range p.Facts("value") {
				if got := all.Fields[i].asObj(); got != want {
					t.Fatalf("%s, value %d:\n got %s\nwant %s", source, i, got, want)
				}
			}
		}
		commands := []string{"ocaml print " + strings.Join(args, " ")}
		check("attach", typeInto(t, commands, "attach", p.Target())[0])
		if c.Name == "4.14" || c.Name == "5.3" { // with OCaml 5's reserved memory, it is 300 MB
			dumped := filepath.Join(t.TempDir(), "dumped")
			typeInto(t, []string{"dump " + dumped}, "attach", p.Target())
			check("Delve's dump", fixture.Run(t, ".", "camlscope", append([]string{"print", dumped}, args...)...))
		}
		check("core", typeInto(t, commands, "core", p.KernelCore(t))[0])
	})
}

// sameAnswers checks that each line prints in Delve what it prints on the command line.
func sameAnswers(t *testing.T, p *fixture.Process, lines ...string) {
	t.Helper()
	var commands []string
	for _, line := range lines {
		commands = append(commands, "ocaml "+line+" --json")
	}
	for i, reply := range typeInto(t, commands, "attach", p.Target())[:len(lines)] {
		words := strings.Fields(lines[i])
		direct := fixture.Run(t, ".", "camlscope", append([]string{words[0], p.Target(), "--json"}, words[1:]...)...)
		if len(direct) < 20 || !strings.Contains(reply, direct) {
			t.Errorf("%s:\n%.2000s\nbut in Delve:\n%.2000s", lines[i], direct, reply)
		}
	}
}

func TestDlvHeapCommands(t *testing.T) {
	withBothRuntimes(t, func(t *testing.T, _ fixture.Compiler, till fixture.Executable) {
		sameAnswers(t, till.Start(t, "wait"), "stack", "heap", "top", "size Till.prices", "why Till.prices.(0)", "find --string cake", "verify", "globals Till")
		converse(t, `
			(dlv) continue Till.handle
			(dlv) ocaml find --min-size 8000 --tag 0 --json
				!8008
			(dlv) continue Till.Drawer.close
			(dlv) ocaml find --min-size 8000 --tag 0 --json
				8008
			(dlv) ocaml size coins --json
				"bytes": 8008
			(dlv) ocaml why coins
				close (till.ml:50) › coins`,
			"exec", till.Path)
	})
}

func TestDlvTinyactorCommands(t *testing.T) {
	p := fixture.TinyactorModel(t, 'B', "-g").Start(t)
	sameAnswers(t, p, "actors", "print actor1.mailbox.(6)", "top", "heap", "size actor1.stack.(8)")
}
