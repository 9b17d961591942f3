package gcheap_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/bytecode"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/internal/fixture"
)

// A subject is a fixture that has printed its answers, and its runtime.
type subject struct {
	*rt.Runtime
	facts *fixture.Process
}

func probed(main string, libraries ...string) fixture.Program {
	return fixture.Program{
		Sources:   []string{"runtime/probe_stubs.c", "runtime/probe.ml", "runtime/" + main},
		Libraries: libraries,
		Strip:     true,
	}
}

func examine(t *testing.T, facts *fixture.Process) subject {
	t.Helper()
	p, err := core.Open(t.Context(), facts.KernelCore(t), core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	r, err := rt.Detect(p)
	if err != nil {
		t.Fatal(err)
	}
	return subject{r, facts}
}

func (s subject) addr(t *testing.T, key string) core.Addr { return core.Addr(s.facts.Int(t, key)) }

func TestStrippedPrograms(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		for _, backend := range []string{"native", "bytecode"} {
			t.Run(backend, func(t *testing.T) {
				program := probed("places.ml", "unix", "threads")
				if backend == "bytecode" { // strip would remove the bytecode
					program.Bytecode, program.Strip, program.Flags = true, false, []string{"-custom"}
				}
				s := examine(t, c.Build(t, program).Start(t))
				if want := s.facts.Fact(t, "version"); s.Version() != want || s.Bytecode() != program.Bytecode || s.Supported() != nil {
					t.Errorf("detected %s, bytecode %t, %v; want %s", s.Version(), s.Bytecode(), s.Supported(), want)
				}
				s.checkPlaces(t)
				s.checkCensus(t)
				s.checkUnits(t)
				s.checkRoots(t)
			})
		}
	})
}

func (s subject) checkPlaces(t *testing.T) {
	constant := gcheap.Static
	if s.Bytecode() {
		constant = gcheap.Allocated
	}
	for _, locate := range []func(core.Addr) gcheap.Pointee{s.Locate, s.LocateExactly} {
		for key, want := range map[string]gcheap.State{
			"young": gcheap.Allocated, "old": gcheap.Allocated, "large": gcheap.Allocated, "infix": gcheap.Allocated,
			"constant": constant, "atom": gcheap.Static, "freed": gcheap.Free, "stale": gcheap.StaleYoung, "naked": gcheap.Outside,
		} {
			place := locate(s.addr(t, key))
			if place.State != want || place.Value != (want == gcheap.Allocated || want == gcheap.Static) {
				t.Errorf("%s is %v (value %t), want %v", key, place, place.Value, want)
			}
			if want == gcheap.Allocated && place.Region.Major() == (key == "young") {
				t.Errorf("%s is %v", key, place)
			}
		}
		for _, key := range []string{"young", "kept", "large"} {
			if place := locate(s.addr(t, key) + repr.WordSize); place.Value || place.Block != s.addr(t, key) {
				t.Errorf("the second field of %s is %v", key, place)
			}
		}
	}
}

// checkCensus compares a walk of the major heap with Gc.stat.
func (s subject) checkCensus(t *testing.T) {
	regions, err := s.Regions()
	if err != nil || len(s.MissingRegions()) > 0 {
		t.Fatal(err, s.MissingRegions())
	}
	var blocks, words int64
	for _, g := range regions {
		if g.Kind == gcheap.LargeRegion {
			words += 2 // its head, which the runtime counts as live
		}
		for b := range s.Blocks(g) {
			switch {
			case b.State == gcheap.Damaged || b.State == gcheap.Unknown:
				t.Errorf("%v in %v is %v", b.Addr, g, b.State)
			case g.Major() && (b.State == gcheap.Allocated || b.State == gcheap.Garbage && s.Multicore()):
				blocks, words = blocks+1, words+b.Header.Bytes()/repr.WordSize
			}
		}
	}
	if blocks != s.facts.Int(t, "live_blocks") || words != s.facts.Int(t, "live_words") {
		t.Errorf("walked %d blocks of %d words; the runtime says %v", blocks, words, s.facts.Lines[:2])
	}
	u, err := s.Usage()
	// OCaml 5 leaves spare pools out of its total.
	if total, want := u.MajorUsed+u.MajorFree, s.facts.Int(t, "heap_words")*repr.WordSize; err != nil || total < want || total > want && !s.Multicore() {
		t.Errorf("the major heap has %d bytes (%v), want %d", total, err, want)
	}
	if want := s.facts.Int(t, "minor_collections"); u.MinorCollections != want {
		t.Errorf("%d minor collections, want %d", u.MinorCollections, want)
	}
}

func (s subject) unit(t *testing.T, name string) code.Unit {
	t.Helper()
	units, err := s.Units()
	i := slices.IndexFunc(units, func(u code.Unit) bool { return u.Name == name })
	if i < 0 {
		t.Fatalf("no unit %s among %d: %v", name, len(units), err)
	}
	return units[i]
}

func (s subject) checkUnits(t *testing.T) {
	if u := s.unit(t, "Probe"); !u.Initialised || len(u.Interface) != 16 || !s.Locate(u.Block).Value {
		t.Errorf("Probe is %+v", u)
	}
	if u := s.unit(t, "Places"); u.Initialised {
		t.Errorf("Places is still running, but is %+v", u)
	}
}

// wantRoot checks that the value printed under key is a root with that name.
func (s subject) wantRoot(t *testing.T, key string, kind gcheap.RootKind, name string) {
	t.Helper()
	set, err := s.Roots(t.Context())
	if err != nil || len(set.Missing) > 0 {
		t.Fatal(err, set.Missing)
	}
	var holders []gcheap.Root
	for _, root := range set.Roots {
		if root.Value.Addr() == s.addr(t, key) {
			holders = append(holders, root)
			if root.Kind == kind && strings.Contains(root.Name, name) {
				return
			}
		}
	}
	t.Errorf("%s is not held by a %v named %s, but by %+v", key, kind, name, holders)
}

func (s subject) checkRoots(t *testing.T) {
	if s.Flambda() { // the unit's block is empty until its top level ends
		s.wantRoot(t, "old", gcheap.GlobalRoot, "camlPlaces")
	} else if !s.Bytecode() {
		s.wantRoot(t, "old", gcheap.GlobalRoot, "Places.(1)")
	}
	s.wantRoot(t, "named", gcheap.NamedRoot, `"the name"`)
	s.wantRoot(t, "plain", gcheap.CGlobalRoot, "probe_plain_root")
	s.wantRoot(t, "generational", gcheap.CGlobalRoot, "probe_generational_root")
	s.wantRoot(t, "finaliser", gcheap.FinaliserRoot, "Gc.finalise ")
	s.wantRoot(t, "last_finaliser", gcheap.FinaliserRoot, "Gc.finalise_last")
	s.wantRoot(t, "local", gcheap.LocalRoot, "Thread 0")
	s.wantRoot(t, "other_local", gcheap.LocalRoot, "Thread "+s.facts.Fact(t, "thread"))
	s.wantEphemeron(t)

	domains, _ := s.Domains()
	if _, known := s.MasterLockBusy(domains[0]); !known {
		t.Error("the master lock was not found")
	}
	if d := s.DomainOf(s.Process().Threads()[0]); d != domains[0] {
		t.Errorf("the main thread belongs to %+v", d)
	}
}

func (s subject) wantEphemeron(t *testing.T) {
	t.Helper()
	e, err := s.Ephemerons()
	if err != nil || !e.Contains(s.addr(t, "weak")) {
		t.Fatalf("the weak array is not among %v: %v", e.Blocks, err)
	}
	weak, _ := s.Reader().Block(s.addr(t, "weak"))
	if key, _ := s.Reader().Field(weak, gcheap.EphemeronFirstKey); !e.Empty(key) {
		t.Errorf("its first key, %#x, is not empty", key)
	}
}

func TestDomainsAndOrphans(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		if !c.AtLeast(5, 0) {
			return
		}
		exe := c.Build(t, probed("domains.ml", "unix", "threads"))
		s := examine(t, exe.Start(t))
		s.checkCensus(t)
		domains, _ := s.Domains()
		if len(domains) != 2 {
			t.Fatalf("%d domains, want 2", len(domains))
		}
		if threads, err := s.Systhreads(domains[1]); len(threads) != 2 || err != nil {
			t.Errorf("domain 1 has threads %+v, %v; want 2", threads, err)
		}
		set, _ := s.Roots(t.Context())
		if !slices.ContainsFunc(set.Roots, func(root gcheap.Root) bool { return root.Name == "Domain.DLS of domain 1" }) {
			t.Error("the local state of domain 1 is not a root")
		}

		facts := exe.Start(t)
		facts.Next(t)
		s = examine(t, facts)
		for _, key := range []string{"small", "large"} {
			if place := s.Locate(s.addr(t, key)); !place.Value || place.State != gcheap.Allocated {
				t.Errorf("%s is %v", key, place)
			}
		}
		s.wantRoot(t, "finaliser", gcheap.FinaliserRoot, "Gc.finalise ")
		s.wantEphemeron(t)
	})
}

func TestLastHolderOfTheLockHasEnded(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		s := examine(t, c.Build(t, probed("ended.ml", "unix", "threads")).Start(t))
		s.wantRoot(t, "local", gcheap.LocalRoot, "Thread 0")
	})
}

func TestPlugin(t *testing.T) {
	for _, name := range []string{"4.13", "5.3"} {
		t.Run(name, func(t *testing.T) {
			c := fixture.Named(t, name)
			program := probed("host.ml", "dynlink")
			program.Flags = []string{"-linkall"}
			host, dir := c.Build(t, program), t.TempDir()
			fixture.Run(t, dir, "cp", fixture.Path("runtime/guest.ml"), ".")
			fixture.Run(t, dir, c.Tool("ocamlopt"), "-shared", "-I", filepath.Dir(host.Path), "guest.ml", "-o", "guest.cmxs")
			fixture.Run(t, dir, fixture.Need(t, "strip"), "guest.cmxs")

			s := examine(t, host.Start(t, filepath.Join(dir, "guest.cmxs")))
			if u := s.unit(t, "Guest"); u.Plugin == nil || len(u.Interface) != 16 {
				t.Errorf("Guest is %+v", u)
			}
			s.wantRoot(t, "table", gcheap.GlobalRoot, "Guest.(0)")
			if place := s.Locate(s.addr(t, "constant")); place.State != gcheap.Static || !place.Value {
				t.Errorf("the plugin's constant is %v", place)
			}
		})
	}
}

// A static link has no .dynsym, and drops the functions that nothing calls.
func TestStaticPrograms(t *testing.T) {
	for _, name := range []string{"4.13", "5.3"} {
		t.Run(name, func(t *testing.T) {
			program := probed("places.ml", "unix", "threads")
			program.Strip, program.Flags = false, []string{"-ccopt", "-static"}
			s := examine(t, fixture.Named(t, name).Build(t, program).Start(t))
			s.checkPlaces(t)
			s.checkCensus(t)
			s.checkUnits(t)
			s.checkRoots(t)
		})
	}
}

func TestEmbeddedBytecode(t *testing.T) {
	for _, name := range []string{"4.13", "5.3"} {
		t.Run(name, func(t *testing.T) {
			program := probed("places.ml", "unix", "threads")
			program.Bytecode, program.Flags = true, []string{"-custom", "-output-complete-exe"}
			s := examine(t, fixture.Named(t, name).Build(t, program).Start(t))
			s.checkUnits(t)
			if _, err := s.BytecodeSection("DBUG"); !errors.Is(err, bytecode.ErrNoSection) {
				t.Errorf("asking for DBUG gave %v", err)
			}
		})
	}
}
