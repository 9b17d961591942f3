package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/camlscope/camlscope/internal/fixture"
)

// TestDocs runs the "$ " lines of every console block in the docs. A page is one
// bash session, in a folder that has a copy of testdata, with OCaml 5.3 on the PATH.
//
// The lines shown under a command must appear in its output, in order. Numbers
// and addresses may differ, and "..." stands for anything. A command must
// succeed, unless it ends with a comment such as "# status 3".
func TestDocs(t *testing.T) {
	for _, page := range docPages(t) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		if steps := consoleSteps(string(text)); len(steps) > 0 {
			t.Run(filepath.Base(page), func(t *testing.T) {
				t.Parallel()
				for i, output := range runSteps(t, steps) {
					steps[i].check(t, output)
				}
			})
		}
	}
}

func TestDocsLinkToFilesThatExist(t *testing.T) {
	for _, page := range docPages(t) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, link := range regexp.MustCompile(`\]\(([^:#)]+)[#)]`).FindAllStringSubmatch(string(text), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

func docPages(t *testing.T) []string {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatal("no pages: ", err)
	}
	return append(pages, "../../README.md")
}

// A step is a command in the docs, and the output shown for it.
type step struct {
	command string
	shown   []string
}

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	wantedStatus = regexp.MustCompile(`# status (\d+)$`)
	varying      = regexp.MustCompile(`0x[0-9a-f]+|\b[0-9a-f]{16}\b|\d[\d,.]*( [kMG]?B\b)?`)
)

func consoleSteps(page string) (steps []step) {
	for _, block := range consoleBlock.FindAllStringSubmatch(page, -1) {
		for line := range strings.SplitSeq(strings.ReplaceAll(block[1], "\\\n", ""), "\n") {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				steps = append(steps, step{command: command})
			} else if strings.TrimSpace(line) != "" {
				steps[len(steps)-1].shown = append(steps[len(steps)-1].shown, line)
			}
		}
	}
	return steps
}

// runSteps returns the output of each step, with its exit status as a last line.
func runSteps(t *testing.T, steps []step) []string {
	const separator = "=== end of step ==="
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "testdata"), os.DirFS(fixture.Path(""))); err != nil {
		t.Fatal(err)
	}
	script := fmt.Sprintf("exec >%s/output 2>&1\n", dir)
	for _, s := range steps {
		script += fmt.Sprintf("%s\nprintf '\\nstatus %%d%s' $?\n", s.command, separator)
	}
	bash := exec.CommandContext(t.Context(), fixture.Need(t, "bash"), "-c", script)
	compiler := filepath.Dir(fixture.Named(t, "5.3").Tool("ocamlopt"))
	bash.Dir, bash.Env = dir, append(os.Environ(), "PATH="+compiler+":"+os.Getenv("PATH"), "COLUMNS=100")
	bash.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	err := bash.Run()
	if bash.Process != nil {
		_ = syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) // whatever the page left running
	}
	output, _ := os.ReadFile(filepath.Join(dir, "output"))
	outputs := strings.Split(string(output), separator)
	if err != nil || len(outputs) != len(steps)+1 {
		t.Fatalf("the session ended early: %v\n%s", err, output)
	}
	return outputs[:len(steps)]
}

func (s step) check(t *testing.T, output string) {
	status := "0"
	if match := wantedStatus.FindStringSubmatch(s.command); match != nil {
		status = match[1]
	}
	if !strings.HasSuffix(output, "\nstatus "+status) {
		t.Errorf("$ %s\nshould end with status %s:\n%s", s.command, status, output)
		return
	}
	// Columns move with the numbers in them, and text wraps elsewhere.
	normal := func(text string) string {
		return strings.Join(strings.Fields(varying.ReplaceAllString(text, "0")), " ")
	}
	rest := normal(output)
	for _, line := range s.shown {
		for part := range strings.SplitSeq(line, "...") {
			var found bool
			_, rest, found = strings.Cut(rest, normal(part))
			if !found {
				t.Errorf("$ %s\nshould print %q, but printed:\n%s", s.command, line, output)
				return
			}
		}
	}
}
