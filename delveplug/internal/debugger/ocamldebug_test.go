//go:build linux && amd64

package debugger

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/internal/fixture"
)

// An ocamldebug is OCaml's own debugger, running the bytecode of a program of one file.
type ocamldebug struct {
	t      *testing.T
	module string
	source string
	in     io.Writer
	out    *bufio.Reader
	end    func()
}

const ocamldebugPrompt = "(ocd) "

func startOCamldebug(t *testing.T, c fixture.Compiler, path string) *ocamldebug {
	t.Helper()
	if _, err := os.Stat(c.Tool("ocamldebug")); err != nil {
		fixture.Missing(t, "ocamldebug (scripts/install-compilers)")
	}
	dir, name := t.TempDir(), filepath.Base(path)
	source, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, name), source, 0o644))
	fixture.Run(t, dir, c.Tool("debug-ocamlc"), "-g", name, "-o", "program")

	cmd := exec.CommandContext(t.Context(), c.Tool("ocamldebug"), "-emacs", "program")
	cmd.Dir = dir
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	o := &ocamldebug{t: t, module: strings.ToUpper(name[:1]) + strings.TrimSuffix(name[1:], ".ml"), source: string(source), in: in, out: bufio.NewReader(out)}
	o.end = func() {
		fmt.Fprintln(in, "quit\ny")
		_, _ = io.Copy(io.Discard, out)
		must(t, cmd.Wait())
	}
	o.reply()
	for _, command := range []string{"set checkpoints off", "set arguments >/dev/null", "set print_length 100000", "set print_depth 1000", "goto 0"} {
		o.ask(command)
	}
	return o
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (o *ocamldebug) reply() string {
	var text strings.Builder
	for !strings.HasSuffix(text.String(), ocamldebugPrompt) {
		piece, err := o.out.ReadString(' ')
		if err != nil {
			o.t.Fatalf("ocamldebug ended after %q: %v", (text.String() + piece)[max(0, text.Len()-300):], err)
		}
		text.WriteString(piece)
	}
	return strings.TrimSuffix(text.String(), ocamldebugPrompt)
}

func (o *ocamldebug) ask(command string) string {
	fmt.Fprintln(o.in, command)
	return o.reply()
}

// An event is a place where ocamldebug can stop: just before an expression.
type event struct {
	address    string
	start, end int  // in the source
	startsBody bool // of a function
}

func (o *ocamldebug) line(offset int) int { return 1 + strings.Count(o.source[:offset], "\n") }

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // the patterns match only digits
	return n
}

func (o *ocamldebug) events() (list []event) {
	row := regexp.MustCompile(`(?m)^(\d+): *(\d+) +(\d+)-(\d+) +before(/fun)?`)
	for _, m := range row.FindAllStringSubmatch(o.ask("info events "+o.module), -1) {
		list = append(list, event{m[1] + ":" + m[2], number(m[3]), number(m[4]), m[5] != ""})
	}
	return list
}

var stoppedAt = regexp.MustCompile(`\.ml:(\d+):(\d+):(before|after)`)

// run goes on to the next breakpoint, and returns false once the program has ended.
func (o *ocamldebug) run() (event, bool) {
	m := stoppedAt.FindStringSubmatch(o.ask("run"))
	if m == nil {
		return event{}, false
	}
	return event{start: number(m[1]), end: number(m[2])}, true
}

var printed = regexp.MustCompile(`(?s)^[\w.']+:.*? =\s+(.*)$`)

// print returns the value of a name, unless it is not bound or its closure lacks it.
func (o *ocamldebug) print(name string) (string, bool) {
	m := printed.FindStringSubmatch(o.ask("print " + name))
	if m == nil {
		return "", false
	}
	return strings.Join(strings.Fields(m[1]), " "), true
}

var (
	notNames   = regexp.MustCompile(`"(\\.|[^"\\])*"|'.'|[.#][a-z_][\w']*|[A-Z0-9][\w']*`)
	identifier = regexp.MustCompile(`[a-z][\w']*`)
)

// names returns the words of an expression that may be variables.
func (o *ocamldebug) names(e event) []string {
	return identifier.FindAllString(notNames.ReplaceAllString(o.source[e.start:e.end], " "), -1)
}
