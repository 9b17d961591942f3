package recording

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/camlscope/camlscope/core/sample"
	"github.com/camlscope/camlscope/internal/fixture"
)

// Shares are random, so these tests allow more than six standard deviations.
// scripts/bench-record measures how close they come.

func needPerf(t *testing.T) {
	events, err := sample.NewEvents(os.Getpid())
	if errors.Is(err, sample.ErrRefused) {
		fixture.Missing(t, "perf events")
	}
	if err != nil {
		t.Fatal(err)
	}
	events.Close()
}

// recordUntil records until enough is satisfied, however long a busy machine takes.
func recordUntil(t *testing.T, pid int, o Options, enough func(*Profile) bool) *Profile {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o.Duration, o.WatchEvery = 2*time.Minute, 100*time.Millisecond
	o.Watch = func(p *Profile) {
		if enough(p) {
			cancel()
		}
	}
	p, err := Record(ctx, pid, o)
	if err != nil {
		t.Fatal(err)
	}
	if ctx.Err() == nil {
		t.Fatalf("the recording never held enough: %+v", p.Summarise())
	}
	return p
}

// onTime reports whether p has n samples that were read before their thread ran on.
func onTime(n int64) func(*Profile) bool {
	return func(p *Profile) bool { return p.Samples-p.Late >= n }
}

// under reports whether the stack has these functions in order, outermost first.
func (s *Stack) under(functions ...string) bool {
	rest := s.functions()
	for _, name := range functions {
		i := slices.Index(rest, name)
		if i < 0 {
			return false
		}
		rest = rest[i+1:]
	}
	return true
}

// share returns the percentage of the punctual samples' value that satisfies match.
func share(p *Profile, match func(*Stack) bool) float64 {
	var part, whole int64
	for i := range p.Stacks {
		if s := &p.Stacks[i]; !s.Late {
			whole += s.Value
			part += s.Value * oneIf(match(s))
		}
	}
	return 100 * float64(part) / float64(whole)
}

func wantShare(t *testing.T, p *Profile, want, within float64, functions ...string) {
	t.Helper()
	if got := share(p, func(s *Stack) bool { return s.under(functions...) }); !(math.Abs(got-want) <= within) {
		t.Errorf("%v has %.1f%%, want %.1f%% ± %.0f; %+v", functions, got, want, within, p.Counts)
	}
}

func work(t *testing.T, c fixture.Compiler, bytecode bool, kind string) *fixture.Process {
	return c.Build(t, fixture.Program{Sources: []string{"record/work.ml"}, Bytecode: bytecode, Strip: !bytecode}).Start(t, kind)
}

func TestCPUSharesOfStrippedAndBytecodePrograms(t *testing.T) {
	needPerf(t)
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		for _, bytecode := range []bool{false, true} {
			if bytecode && (!c.HasBytecode() || !c.AtLeast(4, 14) || c.Name == "5.3-fp") {
				continue
			}
			p := recordUntil(t, work(t, c, bytecode, "shares").PID, Options{Event: CPU, Rate: 1999}, onTime(600))
			wantShare(t, p, 100, 3, "_start", "main")
			wantShare(t, p, 60, 15, "Work.large", "Work.spin")
			wantShare(t, p, 30, 15, "Work.medium", "Work.spin")
			wantShare(t, p, 10, 9, "Work.small", "Work.spin")
		}
	})
}

// In OCaml 5 the callers of C code are on another stack than the one that a sample copies.
func TestShortStubsStandUnderTheirOwnCallers(t *testing.T) {
	needPerf(t)
	p := recordUntil(t, work(t, fixture.Named(t, "5.3"), false, "stubs").PID, Options{Event: CPU, Rate: 1999}, onTime(600))
	wantShare(t, p, 75, 15, "_start", "Work.hash_often", "caml_md5_string")
	wantShare(t, p, 25, 15, "_start", "Work.hash_once", "caml_md5_string")
}

func TestTheCollectorStandsUnderTheCodeThatSetItOff(t *testing.T) {
	needPerf(t)
	for _, name := range []string{"4.14", "5.3", "5.4"} {
		t.Run(name, func(t *testing.T) {
			p := recordUntil(t, work(t, fixture.Named(t, name), false, "collect").PID, Options{Event: CPU, Rate: 1999}, onTime(600))
			for _, work := range []string{"minor", "major"} {
				if share(p, func(s *Stack) bool { return s.Collector == work && s.under("main", "Work.churn") }) < 1 {
					t.Errorf("no %s collection under Work.churn: %+v", work, p.Summarise().Collector)
				}
			}
			if stray := share(p, func(s *Stack) bool { return s.Collector != "" && s.under("caml_format_int", "vsnprintf") }); stray > 0 {
				t.Errorf("%.1f%% of the samples count formatting as collection", stray)
			}
		})
	}
}

func TestParentFibersAndLaterDomains(t *testing.T) {
	needPerf(t)
	process := fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"record/domains.ml"}, Strip: true}).Start(t)
	whole := []string{"Domains.outer", "Domains.inner", "Domains.task", "Domains.compute"}
	sent := false
	p := recordUntil(t, process.PID, Options{Event: CPU, Rate: 999}, func(p *Profile) bool {
		if !sent {
			sent = true
			process.Send(t, "")
		}
		samples := map[string]int64{}
		for _, s := range p.Stacks {
			samples[s.Domain] += s.Samples * oneIf(!s.Late && s.under(whole...))
		}
		return samples["0"] >= 100 && samples["1"] >= 100
	})
	for _, s := range p.Stacks {
		if s.Domain != "" && (s.Domain == "0") != (s.Thread == process.PID) {
			t.Errorf("thread %d of process %d is labelled domain %s", s.Thread, process.PID, s.Domain)
		}
	}
}

func TestWallSaysWhatThreadsWaitForAndLetsTimeoutsExpire(t *testing.T) {
	for _, name := range []string{"4.14", "5.3"} {
		t.Run(name, func(t *testing.T) {
			program := fixture.Program{Sources: []string{"record/waiting.ml"}, Libraries: []string{"unix", "threads"}, Strip: true}
			process := fixture.Named(t, name).Build(t, program).Start(t)
			before := process.Int(t, "timeouts")
			recordUntil(t, process.PID, Options{Event: Wall}, func(*Profile) bool {
				process.Next(t)
				return process.Int(t, "timeouts") >= before+3
			})
			process.Send(t, "spin")
			process.Send(t, "spin")
			waits := [][2]string{
				{"Waiting.contend", "a mutex"}, {"Waiting.await", "a condition"}, {"Waiting.time_out", "system call read"},
				{"Waiting.latecomer", "the runtime lock"}, {"Waiting.latecomer", ""},
			}
			recordUntil(t, process.PID, Options{Event: Wall}, func(p *Profile) bool {
				return !slices.ContainsFunc(waits, func(w [2]string) bool {
					return !slices.ContainsFunc(p.Stacks, func(s Stack) bool { return s.Wait == w[1] && s.under(w[0]) && !s.under(truncatedMarker) })
				})
			})
		})
	}
}

// lineOf returns the line of work.ml that has a comment.
func lineOf(t *testing.T, comment string) int {
	source, err := os.ReadFile(fixture.Path("record/work.ml"))
	before, _, found := strings.Cut(string(source), "(* "+comment+":")
	if !found {
		t.Fatalf("no comment %q: %v", comment, err)
	}
	return 1 + strings.Count(before, "\n")
}

func TestAllocationByLineAndWhatSurvives(t *testing.T) {
	needPerf(t)
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		pid := work(t, c, false, "allocate").PID
		if !c.AtLeast(4, 11) {
			if _, err := Record(t.Context(), pid, Options{Event: Alloc}); err == nil || !strings.Contains(err.Error(), "4.11 or later") {
				t.Errorf("got %v", err)
			}
			return
		}
		words := map[int]float64{lineOf(t, "pair"): 3, lineOf(t, "triple"): 4, lineOf(t, "inner"): 6, lineOf(t, "outer"): 3}
		p := recordUntil(t, pid, Options{Event: Alloc, Rate: 2000}, func(p *Profile) bool {
			var small int64
			for _, s := range p.Stacks {
				small += s.Samples * oneIf(words[s.Frames[0].Line] > 0)
			}
			has := func(line int, survived bool) bool {
				return slices.ContainsFunc(p.Summarise().Lines, func(l Line) bool { return l.Line == line && (!survived || l.Survived > 0) })
			}
			return small >= 600 && has(lineOf(t, "unwritten"), false) && has(lineOf(t, "triple"), true)
		})
		sum := p.Summarise()
		bytes := map[int]float64{}
		var small float64
		for _, l := range sum.Lines {
			bytes[l.Line] += float64(l.Value)
			small += float64(l.Value * oneIf(words[l.Line] > 0))
			if l.Line == lineOf(t, "triple") && 2*l.Survived < sum.Survived {
				t.Errorf("triples are %d of the %d bytes that survived", l.Survived, sum.Survived)
			}
		}
		for line, n := range words {
			if got, want := 100*bytes[line]/small, 100*n/16; !(got > 0 && math.Abs(got-want) < 25) {
				t.Errorf("line %d has %.1f%% of the small blocks, want %.1f%%", line, got, want)
			}
		}
		// These shares rest on the runtime's counters and on censuses, not on how many samples they got.
		for name, want := range map[string]float64{"huge": 20, "unwritten": 40} {
			if got := 100 * bytes[lineOf(t, name)] / float64(sum.Total); math.Abs(got-want) > 5 {
				t.Errorf("the %s blocks have %.1f%%, want %.0f%%", name, got, want)
			}
		}
	})
}

func TestARecordingEndsWithItsProcess(t *testing.T) {
	for _, event := range []Event{CPU, Wall} {
		t.Run(fmt.Sprint(event), func(t *testing.T) {
			process := work(t, fixture.Named(t, "5.3"), false, "shares")
			p, err := Record(t.Context(), process.PID, Options{Event: event, WatchEvery: time.Millisecond, Watch: func(p *Profile) {
				if target, err := os.FindProcess(process.PID); err == nil && p.Samples >= 10 {
					_ = target.Kill() // it may have been killed already
				}
			}})
			if err != nil {
				t.Fatal(err)
			}
			if !slices.ContainsFunc(p.Stacks, func(s Stack) bool { return s.under("Work.spin") }) {
				t.Errorf("the profile was not kept: %+v", p.Summarise())
			}
		})
	}
}
