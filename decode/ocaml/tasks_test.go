package ocaml_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/task"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

// A taskList is a report, and the names that its program's source gives to lines.
type taskList struct {
	task.Report
	marks map[int]string
}

func listTasks(t *testing.T, target *ocaml.Target, project string) taskList {
	t.Helper()
	report, err := target.Tasks(t.Context(), task.Options{Values: true})
	if err != nil || report.Missing != nil {
		t.Fatal(err, report.Missing)
	}
	l := taskList{report, map[int]string{}}
	mark := regexp.MustCompile(`\(\*= ([a-z_]+) \*\)`)
	for i, line := range strings.Split(string(readFile(t, fixture.Path("tasks/"+project+"/main.ml"))), "\n") {
		if m := mark.FindStringSubmatch(line); m != nil {
			l.marks[i+1] = m[1]
		}
	}
	return l
}

// path returns the marks of a task's own frames.
func (l taskList) path(g task.Group) (marks []string) {
	for _, f := range g.Frames {
		if !f.Library && filepath.Base(f.File) == "main.ml" && l.marks[f.Line] != "" {
			marks = append(marks, l.marks[f.Line])
		}
	}
	return marks
}

// at returns the groups that go on at a mark.
func (l taskList) at(mark string) (groups []task.Group) {
	for _, g := range l.Tasks {
		if path := l.path(g); len(path) > 0 && path[0] == mark {
			groups = append(groups, g)
		}
	}
	return groups
}

func (l taskList) one(t *testing.T, mark string) task.Group {
	t.Helper()
	groups := l.at(mark)
	if len(groups) == 0 {
		t.Fatalf("no task goes on at %s", mark)
	}
	return groups[0]
}

// summary describes the tasks at a mark, as in "2 mutex <checkout deadlocked".
func (l taskList) summary(mark string) string {
	counts := map[string]int{}
	for _, g := range l.at(mark) {
		text := string(g.WaitsFor.Kind)
		for _, id := range g.WaitsFor.Tasks {
			if path := l.path(l.Tasks[id-1]); len(path) > 0 && g.WaitsFor.Kind != task.Switch {
				text += " <" + path[0]
			}
		}
		switch {
		case g.Deadlocked:
			text += " deadlocked"
		case g.Garbage:
			text += " garbage"
		case g.NeverWakes:
			text += " never"
		}
		counts[text] += g.Count
	}
	var texts []string
	for text, n := range counts {
		texts = append(texts, strconv.Itoa(n)+" "+text)
	}
	slices.Sort(texts)
	return strings.Join(texts, ", ")
}

func (l taskList) check(t *testing.T, want map[string]string) {
	t.Helper()
	for mark, want := range want {
		if got := l.summary(mark); got != want {
			t.Errorf("at %s: %q, want %q", mark, got, want)
		}
	}
}

func checkDue(t *testing.T, g task.Group, seconds float64) {
	t.Helper()
	const slowMachine = 900
	if due := g.WaitsFor.DueSeconds; due == nil || *due > seconds || *due < seconds-slowMachine {
		t.Errorf("%s, want a little under %v s", g.WaitsFor.Text, seconds)
	}
}

func checkLwt(t *testing.T, target *ocaml.Target, typed bool) {
	t.Helper()
	l := listTasks(t, target, "lwt")
	l.check(t, map[string]string{
		"checkout": "1 promise <main", "refund": "2 mutex <checkout", "main": "1 timer",
		"inner": "1 timer", "extension": "1 timer", "recursion": "1 timer", "part": "3 timer", "timed": "1 promise <main, 1 timer",
		"reader": "1 io", "writer": "1 io", "child": "1 process", "job": "1 job", "shared": "2 promise <fetch",
		"condition": "1 condition <main", "taker": "1 mvar <main", "putter": "1 mvar <main", "consumer": "1 stream <main",
		"transfer": "2 mutex <transfer deadlocked", "patient": "2 mutex <patient", "exhausting": "2 pool <exhausting deadlocked",
		"ping": "1 promise <pong deadlocked", "pong": "1 promise <ping deadlocked", "lost": "1 promise garbage", "kept": "1 promise never",
		"hopeful": "1 promise", "circular": "1 promise <circular deadlocked", "second_reader": "1 channel", "producer": "1 stream <main",
	})
	for first, want := range map[string]string{"inner": "inner handler finaliser outer", "part": "part joined"} {
		if got := strings.Join(l.path(l.one(t, first)), " "); got != want {
			t.Errorf("the frames are %s, want %s", got, want)
		}
	}
	if nested := l.one(t, "inner").Frames; nested[1].Role != task.Handler || nested[2].Role != task.Finaliser {
		t.Errorf("the roles are %q and %q", nested[1].Role, nested[2].Role)
	}
	if fold := l.one(t, "recursion").Frames[0].Fold; fold == nil || fold.Frames != 4999 {
		t.Errorf("the recursion is folded as %+v", fold)
	}
	checkDue(t, l.one(t, "part"), 7200)
	if w := l.one(t, "writer").WaitsFor; !strings.HasPrefix(w.Text, "room to write") || w.FD == nil || w.Descriptor != "pipe" {
		t.Errorf("the writer waits for %+v", w)
	}
	checkout := l.one(t, "checkout")
	if v := checkout.Frames[0].Variables; !slices.ContainsFunc(v, func(v stack.Variable) bool { return v.Text == `"ORD-1"` && (v.Name == "order" || !typed) }) {
		t.Errorf("checkout has the variables %+v", v)
	}
	if !typed {
		return
	}
	l.check(t, map[string]string{"left_first": "1 mutex <right_first deadlocked", "right_first": "1 mutex <left_first deadlocked"})
	l.check(t, map[string]string{"global": "1 promise never", "captured": "1 promise never"})
	if w := checkout.WaitsFor; w.Name != "upstream" || !strings.HasPrefix(w.HeldBy, "answer in Main.") || !slices.Equal(checkout.Holds, []string{"mutex lock"}) {
		t.Errorf("checkout holds %v and waits for %+v", checkout.Holds, w)
	}
	if !l.one(t, "left_first").WaitsFor.Guess || l.one(t, "transfer").WaitsFor.Guess || len(l.Deadlocks) != 5 {
		t.Errorf("the deadlocks are %v, or the wrong one is a guess", l.Deadlocks)
	}
}

func hostLwt(t *testing.T, target string) fixture.Executable {
	t.Helper()
	return fixture.Host(t, "lwt.unix", "lwt_ppx").Dune(t, "tasks/lwt", target, "@check")
}

func TestLwt5Tasks(t *testing.T) {
	exe := hostLwt(t, "main.exe")
	t.Run("libev", func(t *testing.T) { checkLwt(t, attach(t, exe.Start(t).Target()), true) })
	t.Run("select", func(t *testing.T) { checkLwt(t, attach(t, exe.Start(t, "select").Target()), true) })
	t.Run("stripped", func(t *testing.T) { checkLwt(t, attach(t, exe.Stripped(t).Start(t).Target()), false) })
	t.Run("bytecode", func(t *testing.T) { checkLwt(t, attach(t, hostLwt(t, "main.bc").Start(t).Target()), false) })
}

func TestLwt6Tasks(t *testing.T) {
	t.Run("stored", func(t *testing.T) { checkLwt(t, attach(t, fixture.Path("tasks/lwt6.zst")), true) })
	t.Run("live", func(t *testing.T) {
		checkLwt(t, attach(t, fixture.Unstable(t).Dune(t, "tasks/lwt", "main.exe", "@check").Start(t).Target()), true)
	})
}

func checkEio(t *testing.T, target *ocaml.Target) {
	t.Helper()
	l := listTasks(t, target, "eio")
	l.check(t, map[string]string{
		"holder": "1 promise never", "waiter": "4 mutex <holder never", "transfer": "2 mutex <transfer deadlocked",
		"promise": "1 promise <sleeper", "condition": "1 condition <sleeper", "semaphore": "1 semaphore <sleeper",
		"taker": "1 stream <sleeper", "putter": "1 stream <sleeper", "direct": "1 stream <sleeper",
		"reader": "1 io", "job": "1 job", "idle": "1 cancel", "sleeper": "1 timer", "parked": "1 effect",
	})
	checkDue(t, l.one(t, "sleeper"), 3600)
	if w := l.one(t, "reader").WaitsFor; w.Descriptor != "pipe" {
		t.Errorf("the reader waits for %s", w.Text)
	}
	if g := l.one(t, "waiter"); g.Library != "eio" || g.WaitsFor.Name != "Main.lock" || !strings.Contains(g.Switch, "run by task") {
		t.Errorf("the waiters are %+v", g)
	}
	if g := l.one(t, "parked"); g.Library != "effects" || g.WaitsFor.HeldBy != "Main.parked" {
		t.Errorf("the parked fiber is %+v", g)
	}
	for expr, want := range map[string]string{
		"Main.lock": "Eio.Mutex {locked = true; waiters = 4}", "(Main.lock : _)": "Eio.Mutex {locked = true; waiters = 4}",
		"Main.jobs.[2]": `{id = 3; payload = "x"}`, "(Main.jobs : _).(0).[2]": `(3, "x")`,
	} {
		if got := mustValue(t, target, expr, value.Options{}).String(); got != want {
			t.Errorf("%s = %s, want %s", expr, got, want)
		}
	}
}

func TestEioTasks(t *testing.T) {
	t.Run("stored", func(t *testing.T) { checkEio(t, attach(t, fixture.Path("tasks/eio.zst"))) })
	t.Run("live", func(t *testing.T) {
		checkEio(t, attach(t, fixture.Unstable(t).Dune(t, "tasks/eio", "main.exe", "@check").Start(t).Target()))
	})
}

func TestManyTasksAreOneGroup(t *testing.T) {
	n := 50_000
	if fixture.Long() {
		n = 1_000_000
	}
	l := listTasks(t, attach(t, hostLwt(t, "main.exe").Start(t, strconv.Itoa(n)).Target()), "lwt")
	if len(l.Tasks) != 2 || l.Tasks[0].Count != n-1 || !slices.Equal(l.Tasks[0].WaitsFor.Tasks, []int{2}) || l.Tasks[0].NeverWakes {
		t.Errorf("%d tasks on one mutex give %+v", n, l.Tasks)
	}
}

func TestAHealthyServerHasNoStuckTask(t *testing.T) {
	target := attach(t, fixture.Server(t).Start(t).Target())
	report, err := target.Tasks(t.Context(), task.Options{})
	if err != nil || len(report.Tasks) == 0 || report.Deadlocks != nil {
		t.Fatal(report, err)
	}
	for _, g := range report.Tasks {
		if g.NeverWakes && !g.Garbage {
			t.Errorf("%+v can never wake", g)
		}
	}
	stacks, err := target.Stacks(t.Context(), stack.Options{})
	if err != nil || !slices.ContainsFunc(stacks.Threads, func(t stack.Thread) bool { return t.EventLoop == "Lwt" }) {
		t.Errorf("no thread is in the event loop: %v", err)
	}
}

func TestAnUnknownLwtIsSaidToBeSo(t *testing.T) {
	source := writeFile(t, filepath.Join(t.TempDir(), "lwt.ml"), `let () = print_endline "ready"; ignore (read_line ())`)
	exe := fixture.Compilers(t)[0].Build(t, fixture.Program{Sources: []string{source}})
	report, err := attach(t, exe.Start(t).Target()).Tasks(t.Context(), task.Options{})
	if err != nil || len(report.Missing) != 1 || !strings.Contains(report.Missing[0], "version of Lwt") {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestTasksSolveTypeVariables(t *testing.T) {
	target := openTarget(t, fixture.Host(t, "lwt.unix").Dune(t, "tasks/generic", "main.exe", "@check").Start(t).Target())
	var shown []string
	for _, v := range listTasks(t, target, "generic").one(t, "later").Frames[0].Variables {
		shown = append(shown, v.Name+" : "+v.Type+" = "+v.Text)
	}
	for _, want := range []string{`subject : Main.order = {item = "xxx"; quantity = 2}`, "option : Main.urgency = Express"} {
		if !slices.Contains(shown, want) {
			t.Errorf("want %s among %q", want, shown)
		}
	}
}
