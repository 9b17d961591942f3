//go:build linux && amd64

package debugger

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-delve/delve/service/api"
	delve "github.com/go-delve/delve/service/debugger"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

// Delve waits for any child of its process, so no test here runs in parallel with another.

// A sighting is what a debugger shows at one stop.
type sighting struct {
	line   int
	values map[string]string // by name
	// used lists the local variables that the expression about to run mentions.
	used    []string
	isEntry bool
}

// At each line of each program, every variable that we show has the value that ocamldebug
// shows in the bytecode, and we show nearly all of those that the code goes on to use.
func TestVariablesAgreeWithOCamldebug(t *testing.T) {
	names := []string{"4.14", "5.3", "5.4"}
	if fixture.Long() {
		names = append(names, "4.10", "4.11", "4.13", "5.3-fp")
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			c := fixture.Named(t, name)
			total := score{missed: map[string]int{}, unpaired: map[string]int{}}
			for _, program := range []string{"calc", "stock", "numeric"} {
				total.add(t, c, "variables/"+program+".ml")
			}
			t.Logf("%d stops, %d values compared; %d of %d variables still in use shown (%.1f%%)",
				total.stops, total.compared, total.shown, total.used, 100*float64(total.shown)/float64(total.used))
			if total.stops < 500 || total.shown*100 < total.used*90 {
				t.Errorf("too few are shown; these were not, by how often: %v", total.missed)
			}
			if total.alone*100 > total.stops*3 {
				t.Errorf("ocamldebug does not stop where we do: %v", total.unpaired)
			}
			t.Logf("not shown: %v\nnot compared: %v", total.missed, total.unpaired)
		})
	}
}

// A score counts what was compared.
type score struct {
	stops, alone, compared, used, shown int
	missed, unpaired                    map[string]int
}

func (s *score) add(t *testing.T, c fixture.Compiler, source string) {
	t.Helper()
	exe := c.Build(t, fixture.Program{Sources: []string{source}})
	oracle := startOCamldebug(t, c, fixture.Path(source))
	mentioned := map[int][]string{} // by line
	startsBody := map[int]bool{}
	for _, e := range oracle.events() {
		// ocamldebug stops at a while only before its first round.
		if line := oracle.line(e.start); !strings.HasPrefix(oracle.source[e.start:], "while") {
			mentioned[line], startsBody[line] = append(mentioned[line], oracle.names(e)...), startsBody[line] || e.startsBody
		}
	}
	oracle.end()
	ours := watchNative(t, exe, filepath.Base(source), mentioned)
	// Nor does it stop at a function's head, unless the body starts on that line.
	ours = slices.DeleteFunc(ours, func(s sighting) bool { return s.isEntry && !startsBody[s.line] })
	theirs := watchBytecode(t, c, source, ours, mentioned)
	// Native code has no stop on some lines, so ours are a subsequence of theirs.
	next := 0
	for _, stop := range ours {
		i, agrees := pair(stop, theirs, next)
		if i < 0 {
			s.alone++
			s.unpaired[fmt.Sprintf("%s:%d", filepath.Base(source), stop.line)]++
			continue
		}
		if !agrees {
			maps.DeleteFunc(stop.values, func(_, text string) bool { return strings.HasPrefix(text, "<fun") })
			t.Errorf("%s:%d: we show %v\nocamldebug shows %v", source, stop.line, stop.values, theirs[i].values)
		}
		next = i
		s.stops++
		for name := range stop.values {
			if _, ok := theirs[i].values[name]; ok {
				s.compared++
			}
		}
		for _, name := range theirs[i].used {
			s.used++
			if _, ok := stop.values[name]; ok {
				s.shown++
			} else {
				s.missed[fmt.Sprintf("%s:%d:%s", filepath.Base(source), stop.line, name)]++
			}
		}
	}
}

// pair returns the index of the stop of theirs that one of ours is, and whether their
// values agree. From is that of the last pair, since a line may have several stops of
// either debugger. It returns -1 if ocamldebug does not stop on the line at about that time.
func pair(stop sighting, theirs []sighting, from int) (index int, agrees bool) {
	const mostSkipped = 6
	index = -1
	for i := from; i < min(len(theirs), from+1+mostSkipped); i++ {
		if theirs[i].line != stop.line {
			continue
		}
		if !slices.ContainsFunc(slices.Collect(maps.Keys(stop.values)), func(name string) bool {
			want, ok := theirs[i].values[name]
			return ok && !sameValue(stop.values[name], want)
		}) {
			return i, true
		}
		if index <= from {
			index = i
		}
	}
	return index, false
}

var (
	spacing = regexp.MustCompile(`\s+|Bytes.of_string|\b(Calc|Stock|Numeric)\.`)
	decimal = regexp.MustCompile(`\d+\.\d+`)
	opaque  = regexp.MustCompile(`<(poly|abstr|fun|obj)>`)
)

// sameValue compares two texts, where ocamldebug's may have parts that it cannot show.
func sameValue(ours, theirs string) bool {
	shortest := func(digits string) string {
		f, _ := strconv.ParseFloat(digits, 64) // the pattern matches only floats
		return strconv.FormatFloat(f, 'g', -1, 64)
	}
	ours = decimal.ReplaceAllStringFunc(spacing.ReplaceAllString(ours, ""), shortest)
	theirs = decimal.ReplaceAllStringFunc(spacing.ReplaceAllString(theirs, ""), shortest)
	if !opaque.MatchString(theirs) {
		return ours == theirs
	}
	return regexp.MustCompile("^" + opaque.ReplaceAllString(regexp.QuoteMeta(theirs), ".+") + "$").MatchString(ours)
}

// launch starts a program under a debugger, with its output discarded.
func launch(t *testing.T, exe fixture.Executable) *Debugger {
	t.Helper()
	config := Config{Args: exe.Command, Server: delve.Config{Backend: "default"}}
	config.Server.Stdout.Path = os.DevNull
	d, err := Start(t.Context(), config)
	must(t, err)
	return d
}

// watchNative stops at every line that has code, and reads the variables that are listed or mentioned there.
func watchNative(t *testing.T, exe fixture.Executable, file string, mentioned map[int][]string) (stops []sighting) {
	t.Helper()
	d := launch(t, exe)
	defer func() { must(t, d.Close()) }()
	for _, line := range slices.Sorted(maps.Keys(mentioned)) {
		spec := fmt.Sprintf("%s:%d", file, line)
		if places, err := d.locate(spec); err == nil && places[0].Line == line {
			_, err = d.CreateBreakpointWithExpr(&api.Breakpoint{Addr: places[0].PC}, spec, nil, false)
			must(t, err)
		}
	}
	for state := <-d.Continue(); !state.Exited; state = <-d.Continue() {
		must(t, state.Err)
		thread := state.CurrentThread
		stop, names := sighting{line: thread.Line, values: map[string]string{}}, slices.Clone(mentioned[thread.Line])
		stop.isEntry = uint64(d.ocaml().Start(core.Addr(thread.PC))) == thread.PC
		for _, v := range slices.Concat(d.Arguments(thread.ID, 0), d.Locals(thread.ID, 0)) {
			names = append(names, v.Name)
		}
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			if v, err := d.Expression(thread.ID, 0, name); err == nil {
				var text strings.Builder
				_, err := value.WriteText(t.Context(), &text, v.Value, value.Limits{Nodes: 1000}, 0)
				must(t, err)
				stop.values[name] = text.String()
			}
		}
		stops = append(stops, stop)
	}
	return stops
}

// watchBytecode has ocamldebug stop before each expression on the lines where we stopped.
func watchBytecode(t *testing.T, c fixture.Compiler, source string, ours []sighting, mentioned map[int][]string) (stops []sighting) {
	t.Helper()
	shown := map[int][]string{} // by line
	for _, stop := range ours {
		names := slices.AppendSeq(slices.Concat(shown[stop.line], mentioned[stop.line]), maps.Keys(stop.values))
		slices.Sort(names)
		shown[stop.line] = slices.Compact(names)
	}
	o := startOCamldebug(t, c, fixture.Path(source))
	defer o.end()
	for _, e := range o.events() {
		if shown[o.line(e.start)] != nil {
			o.ask("break " + e.address)
		}
	}
	signature, err := os.ReadFile(filepath.Join(c.Stdlib(t), "stdlib.mli"))
	must(t, err)
	isGlobal, inStdlib, isUnbound := defined(o.source), defined(string(signature)), map[string]bool{}
	for e, ok := o.run(); ok; e, ok = o.run() {
		stop := sighting{line: o.line(e.start), values: map[string]string{}}
		for _, name := range shown[stop.line] {
			key := fmt.Sprint(e.start, name)
			if isUnbound[key] || inStdlib[name] { // ocamldebug dies if asked for an external
				continue
			}
			text, bound := o.print(name)
			isUnbound[key] = !bound
			if bound {
				stop.values[name] = text
			}
			if bound && !isGlobal[name] && slices.Contains(o.names(e), name) {
				stop.used = append(stop.used, name)
			}
		}
		stops = append(stops, stop)
	}
	return stops
}

// defined returns the names that a file defines at its top level.
func defined(text string) map[string]bool {
	names := map[string]bool{}
	for _, m := range regexp.MustCompile(`(?m)^(?:let rec|let|and|class|val|external) \(? ?(\w+)`).FindAllStringSubmatch(text, -1) {
		names[m[1]] = true
	}
	return names
}
