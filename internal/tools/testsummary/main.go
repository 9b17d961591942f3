// Testsummary reads the output of go test -json. It prints a line for each
// package and the output of what failed, and ends with what was skipped.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

type event struct{ Action, Package, Test, Output string }

type summary struct {
	w      io.Writer
	output map[event]string // of the tests that have not ended, by package and name
	counts map[string]int   // by action
	needs  map[string]int   // skipped tests, by what they lack
}

// need matches the message of fixture.Missing.
var need = regexp.MustCompile(`(?m): needs (.*)$`)

func (s *summary) add(e event) {
	test := event{Package: e.Package, Test: e.Test}
	switch {
	case e.Action == "build-output", e.Test == "" && e.Output != "PASS\n" && !strings.HasPrefix(e.Output, "?"):
		fmt.Fprint(s.w, e.Output)
		if e.Action == "fail" {
			s.printUnfinished(e.Package)
		}
	case e.Test == "":
	case e.Action == "output" && !strings.HasPrefix(e.Output, "=== "):
		s.output[test] += e.Output
	case e.Action == "pass", e.Action == "fail", e.Action == "skip":
		s.counts[e.Action]++
		if e.Action == "fail" {
			fmt.Fprint(s.w, s.output[test])
		}
		if m := need.FindStringSubmatch(s.output[test]); m != nil && e.Action == "skip" {
			s.needs[m[1]]++
		}
		delete(s.output, test)
	}
}

// printUnfinished prints the output of the tests that a panic or a time-out cut short.
func (s *summary) printUnfinished(pkg string) {
	for test, output := range s.output {
		if test.Package == pkg {
			fmt.Fprintf(s.w, "--- UNFINISHED: %s\n%s", test.Test, output)
		}
	}
}

func summarize(r io.Reader, w io.Writer) error {
	s := summary{w: w, output: map[event]string{}, counts: map[string]int{}, needs: map[string]int{}}
	for events := json.NewDecoder(r); ; {
		var e event
		if err := events.Decode(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		s.add(e)
	}
	fmt.Fprintf(w, "\n%d passed, %d failed, %d skipped\n", s.counts["pass"], s.counts["fail"], s.counts["skip"])
	others := s.counts["skip"]
	for _, what := range slices.Sorted(maps.Keys(s.needs)) {
		fmt.Fprintf(w, "%5d skipped for lack of %s\n", s.needs[what], what)
		others -= s.needs[what]
	}
	if others > 0 {
		fmt.Fprintf(w, "%5d skipped that do not apply here\n", others)
	}
	if len(s.needs) > 0 {
		fmt.Fprintln(w, "To install what is lacking, on Debian 12 as root: scripts/setup")
	}
	return nil
}

func main() {
	if err := summarize(os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}
