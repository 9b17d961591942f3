package command_test

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/command"
	"github.com/camlscope/camlscope/internal/fixture"
)

func runOnVM(args ...string) (output string, status int) {
	var out strings.Builder
	status = command.Main(args, cli.Streams{In: strings.NewReader(""), Out: &out, Err: &out})
	return out.String(), status
}

func TestSharedCommandsOnTinyactor(t *testing.T) {
	exe := fixture.TinyactorModel(t, 'B', "-s")
	small, grown := filepath.Join(t.TempDir(), "small"), exe.Start(t, "grown").KernelCore(t)
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"dump", exe.Start(t).Target(), "-o", small}, 0, "^Saved"},
		{[]string{"info", small, "--json"}, 0, `"runtime": "tinyactor"`},
		{[]string{"actors", small, "--sort", "pid", "--limit", "1"}, 0, `^actor 0 \(main\): waiting for fd 7(?s:.*)showing 1`},
		{[]string{"actors", small, "--pid", "2"}, 1, "there is no actor 2"},
		{[]string{"actors", small, "--sort", "age"}, 2, "--sort is one of"},
		{[]string{"print", small, "actor1.mailbox.(7)"}, 0, `^esc\\027\[2J`},
		{[]string{"stack", small}, 0, `1 receiving actor, such as actor 1\n +tinyactor +serve`},
		{[]string{"top", grown}, 0, `actor 1\.stack\.\(8\) +list, 2,000 elements`},
		{[]string{"top", exe.Start(t, "crowd", "2000").Target()}, 0, `<actors in idle>\.stack holds 144`},
		{[]string{"why", small, "actor1.mailbox.(6).cdr"}, 0, `\nactor 1\.mailbox\.\(6\)\.cdr`},
		{[]string{"find", small, "--string", "made in"}, 0, `actor 4\.arena`},
		{[]string{"size", small, "actor1.stack.(8)", "--json"}, 0, `"bytes": 2400`},
		{[]string{"diff", small, grown, "--json"}, 0, `"delta_bytes": 45600`},
		{[]string{"profile", small, "-o", small + ".pb.gz"}, 0, "^Saved"},
		{[]string{"verify", small}, 0, "No errors"},
		{[]string{"verify", exe.Start(t, "heap-to-arena").Target()}, 3, "heap-to-arena"},
		{[]string{"globals", small}, 1, "does not apply to this target, which runs tinyactor"},
	} {
		if output, status := runOnVM(c.args...); status != c.status || !regexp.MustCompile(c.want).MatchString(output) {
			t.Errorf("%s: status %d, want %d and %s in\n%s", c.args, status, c.status, c.want, output)
		}
	}
}

func TestActorsJSON(t *testing.T) {
	output, _ := runOnVM("actors", fixture.TinyactorModel(t, 'A').Start(t, "crowd", "100").Target(), "--json", "--sort", "mailbox")
	var report struct {
		Actors []struct {
			PID       int
			State     string
			LiveBytes int `json:"live_bytes"`
			Frames    []struct{ Function string }
			Mailbox   []struct{ Kind, Text string }
		}
	}
	if err := json.Unmarshal([]byte(output), &report); err != nil || len(report.Actors) != 104 {
		t.Fatalf("%d actors (%v) in %.500s", len(report.Actors), err, output)
	}
	if a := report.Actors[0]; a.PID != 1 || a.State != "receiving" || a.LiveBytes != 2464 ||
		a.Frames[0].Function != "serve" || a.Mailbox[0].Text != "(Box 3 -4)" {
		t.Errorf("the first is %+v", a)
	}
}

// BenchmarkActors runs the whole command on a core, to show that the cost of an
// actor does not grow with their number.
func BenchmarkActors(b *testing.B) {
	exe := fixture.TinyactorModel(b, 'A', "-s")
	for _, n := range []int{10_000, 100_000, 1_000_000} {
		core := exe.Start(b, "crowd", fmt.Sprint(n)).KernelCore(b)
		for _, flag := range []string{"--limit=20", "--limit=0", "--json"} {
			b.Run(fmt.Sprintf("%d/%s", n, flag), func(b *testing.B) {
				for b.Loop() {
					if status := command.Main([]string{"actors", core, flag}, cli.Streams{Out: io.Discard, Err: io.Discard}); status != 0 {
						b.Fatal("exit status ", status)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/actor")
			})
		}
	}
}
