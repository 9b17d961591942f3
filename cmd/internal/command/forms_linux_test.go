package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/recording"
	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/internal/fixture"
	"github.com/camlscope/camlscope/internal/ptrace"
)

// A subject is a program at rest, and an expression for a large value in it.
type subject struct {
	start func(*testing.T) *fixture.Process
	expr  string
	// contained says that it has its own root or mounts, and maybe its own process ids.
	contained bool
}

func subjects(t *testing.T) map[string]subject {
	threads := []string{"unix", "threads"}
	assorted := fixture.Program{Sources: []string{"core/assorted.ml", "core/waiting.ml"}, Libraries: threads}
	deadlock := fixture.Program{Sources: []string{"stack/deadlock.ml"}, Libraries: threads}
	bytecode := assorted
	bytecode.Bytecode = true
	shop := fixture.Program{Sources: []string{"shop/shop_stubs.c", "shop/server.ml", "shop/fiber.ml", "shop/shop.ml"}, Strip: true}
	built := func(compiler string, p fixture.Program, expr string) subject {
		return subject{expr: expr, start: func(t *testing.T) *fixture.Process { return fixture.Named(t, compiler).Build(t, p).Start(t) }}
	}
	given := func(exe func(*testing.T) fixture.Executable, expr string) subject {
		return subject{expr: expr, start: func(t *testing.T) *fixture.Process { return exe(t).Start(t) }}
	}
	all := map[string]subject{
		"assorted-4.14": built("4.14", assorted, "Assorted.all"),
		"shop-5.3":      built("5.3", shop, "Server"),
		"deadlock-5.4":  built("5.4", deadlock, "Deadlock"), // its glibc puts guard pages within stacks
		"container": {expr: "Deadlock", contained: true, start: func(t *testing.T) *fixture.Process {
			return startContained(t, fixture.Named(t, "4.13").Build(t, deadlock))
		}},
		"lwt": given(func(t *testing.T) fixture.Executable {
			return fixture.Host(t, "lwt.unix", "lwt_ppx").Dune(t, "tasks/lwt", "main.exe", "@check")
		}, "Lwt_main"),
		"lua":       given(func(t *testing.T) fixture.Executable { return fixture.LuaShop(t) }, "config"),
		"tinyactor": given(func(t *testing.T) fixture.Executable { return fixture.TinyactorModel(t, 'B', "-s") }, "actor1.mailbox.(6)"),
	}
	if !fixture.Long() {
		return all
	}
	all["server"] = given(func(t *testing.T) fixture.Executable { return fixture.Server(t).Stripped(t) }, "Lwt_main")
	all["eio"] = subject{expr: "Stdlib", contained: true, start: func(t *testing.T) *fixture.Process {
		return fixture.Unstable(t).Dune(t, "tasks/eio", "main.exe", "@check").Start(t)
	}}
	all["cora"] = given(func(t *testing.T) fixture.Executable { return fixture.CoraModel(t) }, "order-list")
	all["chibi"] = given(func(t *testing.T) fixture.Executable { return fixture.ChibiShop(t, "-O2", "nothing") }, "orders")
	for _, c := range fixture.Compilers(t) {
		all["assorted-"+c.Name] = built(c.Name, assorted, "Assorted.all")
		all["deadlock-"+c.Name] = built(c.Name, deadlock, "Deadlock")
		all["bytecode-"+c.Name] = built(c.Name, bytecode, "Assorted.all")
		all["static-"+c.Name] = given(func(t *testing.T) fixture.Executable { return c.Build(t, fixture.StaticServer).Stripped(t) }, "Server")
	}
	return all
}

// startContained runs a program from a folder that only it sees, as process 1.
func startContained(t *testing.T, exe fixture.Executable) *fixture.Process {
	if os.Geteuid() != 0 {
		t.Skip("only root can make namespaces")
	}
	inside := t.TempDir()
	exe.Command = []string{
		fixture.Need(t, "unshare"), "--mount", "--pid", "--kill-child", "/bin/sh", "-c", `mount --bind "$0" "$1" && exec "$1/$2"`,
		filepath.Dir(exe.Path), inside, filepath.Base(exe.Path),
	}
	p := exe.Start(t)
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", p.PID))
	if err == nil {
		p.PID, err = strconv.Atoi(strings.TrimSpace(string(children)))
	}
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// variants are the flags to try for commands that need some, or have several reports.
var variants = map[string][]string{
	"print": {"", "--raw"},
	"stack": {"--values"},
	"heap":  {"", "--by type", "--by closure"},
	"find":  {"--string e", "--closure .ml"},
}

// questions returns a line for each report in the table of commands.
func questions(t *testing.T) (lines []string) {
	for _, g := range table {
		for _, c := range g.Commands {
			args := strings.Fields(strings.Replace(c.Args, "OLD NEW", "TARGET TARGET", 1))
			// Those that write a file are compared by what is read from it.
			if len(args) == 0 || !strings.HasPrefix(args[0], "TARGET") || c.Standalone || c.Name == "dump" || c.Name == "profile" {
				continue
			}
			args[0] = "TARGET"
			args = slices.DeleteFunc(args, func(arg string) bool { return arg[0] == '[' })
			if i := slices.IndexFunc(args, func(arg string) bool { return arg != "TARGET" && arg != "EXPR" }); i >= 0 {
				t.Fatalf("say here what to give %s for %s", c.Name, args[i])
			}
			if !c.NoReport {
				args = append(args, "--json")
			}
			flags, ok := variants[c.Name]
			if !ok {
				flags = []string{""}
			}
			for _, f := range flags {
				lines = append(lines, strings.Join(slices.Concat([]string{c.Name}, args, strings.Fields(f)), " "))
			}
		}
	}
	return lines
}

type answer struct {
	stdout, stderr string
	status         int
}

func answerOf(args ...string) answer {
	var stdout, stderr strings.Builder
	status := Main(args, cli.Streams{In: strings.NewReader(""), Out: &stdout, Err: &stderr})
	return answer{stdout.String(), stderr.String(), status}
}

// Keys whose values may differ from the live process's.
var (
	// A snapshot is no process, has its own copies of files, and was taken at another time.
	notInSnapshot = []string{".live", ".units.interface", ".units.implementation", ".tasks.waits_for.due_seconds", ".tasks.waits_for.text"}
	// The kernel records neither threads' names, residency nor descriptors, and a
	// signal made it write the core.
	notInCore = append([]string{
		".threads.name", ".memory.bytes", ".resident_bytes", ".resident_estimated", ".tasks.waits_for.descriptor", ".signal", ".signal_thread", ".threads.signal",
	}, notInSnapshot...)
)

// TestProcessCoreAndSnapshotAgree asks every question of each form of each subject.
func TestProcessCoreAndSnapshotAgree(t *testing.T) {
	for name, s := range subjects(t) {
		t.Run(name, func(t *testing.T) {
			p := s.start(t)
			freeze(t, p)
			ask := func(line, target string, flags ...string) answer {
				line = strings.NewReplacer("TARGET", target, "EXPR", s.expr).Replace(line)
				return answerOf(append(strings.Fields(line), flags...)...)
			}
			live := map[string]answer{}
			for _, line := range questions(t) {
				live[line] = ask(line, p.Target())
			}
			for _, needed := range []string{"print TARGET EXPR --json", "top TARGET --json"} {
				if got := live[needed]; got.status != 0 {
					t.Fatalf("%s fails, which would make this test empty: %s", needed, got.stderr)
				}
			}
			profile := profileOf(t, p.Target())
			snapshot := filepath.Join(t.TempDir(), "snapshot")
			if got := answerOf("dump", p.Target(), "-o", snapshot); got.status != 0 {
				t.Fatal(got.stderr)
			}
			core, coreFlags := coreOf(t, p, s.contained)
			for line, want := range live {
				if want.status == 2 {
					t.Errorf("%s is wrong usage; give it flags in variants: %s", line, want.stderr)
				}
				compare(t, "the snapshot: "+line, want, ask(line, snapshot), notInSnapshot)
				got := ask(line, core, coreFlags...)
				if strings.HasPrefix(line, "memory ") {
					want, got = sizesOfParts(t, want), sizesOfParts(t, got)
				}
				compare(t, "the core: "+line, want, got, notInCore)
			}
			compare(t, "the snapshot: profile", profile, profileOf(t, snapshot), nil)
			compare(t, "the core: profile", profile, profileOf(t, core, coreFlags...), nil)
		})
	}
}

// profileOf returns the bytes of each path in a target's profile, as JSON.
func profileOf(t *testing.T, target string, flags ...string) answer {
	file := filepath.Join(t.TempDir(), "heap.pb.gz")
	if got := answerOf(append([]string{"profile", target, "-o", file}, flags...)...); got.status != 0 {
		t.Fatal(got.stderr)
	}
	profile, err := recording.Open(file)
	if err != nil || len(profile.Stacks) == 0 {
		t.Fatalf("the profile of %s is empty: %v", target, err)
	}
	bytes := map[string]int64{}
	for _, s := range profile.Stacks {
		var path string
		for _, f := range s.Frames {
			path = f.Function + ";" + path
		}
		bytes[path] += s.Value
	}
	return answerFrom(t, bytes)
}

// sizesOfParts keeps of memory's report what a core can know: how much is allocated
// to each part, resident or not.
func sizesOfParts(t *testing.T, report answer) answer {
	if report.status != 0 {
		return report
	}
	var memory info.Memory
	if err := json.Unmarshal([]byte(report.stdout), &memory); err != nil || len(memory.Parts) == 0 {
		t.Fatalf("memory gives no parts: %v\n%s", err, report.stdout)
	}
	sizes := map[string]int64{}
	for _, part := range memory.Parts {
		sizes[part.Name] = part.Size
	}
	delete(sizes, "the executable and its libraries") // it has the kernel's own pages, which a core does not name
	return answerFrom(t, sizes)
}

func answerFrom(t *testing.T, figures map[string]int64) answer {
	text, err := json.Marshal(figures)
	if err != nil {
		t.Fatal(err)
	}
	return answer{stdout: string(text)}
}

// freeze stops a process once all its threads sleep.
func freeze(t *testing.T, p *fixture.Process) {
	await := func(letter string) {
		for deadline := time.Now().Add(time.Minute); strings.Trim(threadStates(p.PID), letter) != ""; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("its threads are in the states %s, not all %s", threadStates(p.PID), letter)
			}
		}
	}
	await("S")
	if err := syscall.Kill(p.PID, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	await("T")
}

func threadStates(pid int) (letters string) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	for _, file := range files {
		data, _ := os.ReadFile(file)
		if _, rest, ok := strings.Cut(string(data), ") "); ok {
			letters += rest[:1]
		}
	}
	return letters
}

// coreOf returns a core of a frozen process, and the flags that it needs.
func coreOf(t *testing.T, p *fixture.Process, contained bool) (string, []string) {
	if contained { // the kernel would number its threads as the container does
		return p.Gcore(t), []string{"--sysroot", "/proc/" + p.Target() + "/root"}
	}
	// Only the main thread is let go, so that the others die where they stood.
	aborted := make(chan error)
	ptrace.OnTracerThread(func() {
		h := ptrace.Hold{PID: p.PID}
		err := errors.Join(h.Stop(t.Context()), syscall.Tgkill(p.PID, p.PID, syscall.SIGABRT), syscall.Kill(p.PID, syscall.SIGCONT))
		err = errors.Join(err, ptrace.Request(syscall.PTRACE_DETACH, p.PID, 0))
		for err == nil && strings.Contains(threadStates(p.PID), "t") {
			time.Sleep(time.Millisecond)
		}
		aborted <- err
	})
	if err := <-aborted; err != nil {
		t.Fatal(err)
	}
	return p.AwaitCore(t), nil
}

func compare(t *testing.T, what string, want, got answer, ignored []string) {
	t.Helper()
	if got.status != want.status {
		t.Errorf("%s exits with %d, and with %d live:\n%s%s", what, got.status, want.status, got.stderr, want.stderr)
		return
	}
	wantFacts, gotFacts := factsOf(want.stdout, ignored), factsOf(got.stdout, ignored)
	all := maps.Clone(wantFacts)
	maps.Copy(all, gotFacts)
	differences := 0
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if gotFacts[path] != wantFacts[path] && differences < 4 {
			t.Errorf("%s has %.200s at %s, and %.200s live", what, gotFacts[path], path, wantFacts[path])
			differences++
		}
	}
}

// factsOf returns the leaves of a stream of JSON values by their paths.
func factsOf(output string, ignored []string) map[string]string {
	facts := map[string]string{}
	var add func(path, key string, v any)
	add = func(path, key string, v any) {
		if slices.Contains(ignored, key) {
			return
		}
		switch v := v.(type) {
		case map[string]any:
			for name, field := range v {
				add(path+"."+name, key+"."+name, field)
			}
		case []any:
			for i, element := range v {
				add(fmt.Sprintf("%s[%d]", path, i), key, element)
			}
		default:
			facts[path] = fmt.Sprintf("%#v", v)
		}
	}
	decoder := json.NewDecoder(strings.NewReader(output))
	decoder.UseNumber()
	for n := 0; decoder.More(); n++ {
		var v any
		if decoder.Decode(&v) != nil {
			return map[string]string{"the whole text": output}
		}
		add(fmt.Sprint(n), "", v)
	}
	return facts
}
