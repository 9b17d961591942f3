package main

import (
	"compress/gzip"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/camlscope/camlscope/internal/fixture"
)

func TestRecordFallsBackToStops(t *testing.T) {
	noperf := filepath.Join(t.TempDir(), "noperf")
	fixture.Run(t, "", fixture.Need(t, "cc"), "-o", noperf, fixture.Path("record/noperf.c"))
	exe := fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"record/work.ml"}, Strip: true})
	for event, wanted := range map[string][]string{
		"cpu":   {"Work.spin", "stopped briefly", "--cap-add=PERFMON", "exit status 7"},
		"alloc": {"needs hardware watchpoints", "--cap-add=PERFMON"},
	} {
		output, err := exec.Command(noperf, "camlscope", "record", "--event", event, "--", exe.Path, "exit").CombinedOutput()
		for _, text := range wanted {
			if !strings.Contains(string(output), text) || (err == nil) != (event == "cpu") {
				t.Errorf("%s: %v, and no %q in:\n%s", event, err, text, output)
			}
		}
	}
}

func get(t *testing.T, url string) (*http.Response, []byte) {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response, body
}

func TestServe(t *testing.T) {
	p := fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"record/secrets.ml"}, Strip: true}).Start(t)
	address := serving(t, "serve", p.Target(), "--listen", "127.0.0.1:0", "--heap-interval", "1h", "--max-duration", "10m")

	t.Setenv("PPROF_TMPDIR", t.TempDir())
	for name, want := range map[string]string{"profile": "List.init", "wall": "List.init", "allocs": "List.init", "heap": "Secrets.tokens"} {
		// On a busy machine a second may pass with no sample.
		var output string
		for attempt := 0; attempt < 30 && !strings.Contains(output, want); attempt++ {
			output = fixture.Run(t, "", "go", "tool", "pprof", "-top", address+name+"?seconds=1")
		}
		if !strings.Contains(output, want) {
			t.Errorf("pprof shows no %s in %s:\n%s", want, name, output)
		}
	}

	response, heap := get(t, address+"heap")
	unpacked, err := gzip.NewReader(strings.NewReader(string(heap)))
	if err != nil {
		t.Fatal(err)
	}
	if text, _ := io.ReadAll(unpacked); strings.Contains(string(text), "hunter2") {
		t.Error("the heap profile holds contents of memory")
	}
	time.Sleep(time.Second)
	asked := time.Now()
	again, heap := get(t, address+"heap")
	if again.Header.Get("Age") == response.Header.Get("Age") {
		t.Error("the process was paused again within --heap-interval")
	}
	if parsed, err := profile.ParseData(heap); err != nil || parsed.TimeNanos < asked.UnixNano() {
		t.Errorf("the heap profile does not have the time of its request, under which a scraper files it: %v", err)
	}

	for _, path := range []string{"profile?seconds=601", "profile?seconds=-1", "wall?seconds=NaN", "allocs?seconds=", "cmdline"} {
		if response, body := get(t, address+path); response.StatusCode/100 != 4 {
			t.Errorf("%s: %s %s", path, response.Status, body)
		}
	}
}

// A scraper records without a break, and asks for the heap meanwhile.
func TestServeGivesTheHeapDuringARecording(t *testing.T) {
	p := fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"record/secrets.ml"}, Strip: true}).Start(t)
	for _, name := range []string{"profile", "wall", "allocs"} {
		t.Run(name, func(t *testing.T) {
			address := serving(t, "serve", p.Target(), "--listen", "127.0.0.1:0", "--heap-interval", "0s", "--max-duration", "1h")
			// Once one of two recordings has been refused, the other is under way.
			statuses := askTwice(t, address+name+"?seconds=3600")
			if status := <-statuses; status != http.StatusTooManyRequests {
				t.Fatalf("a second recording got status %d", status)
			}
			for range 3 {
				if response, body := get(t, address+"heap"); response.StatusCode != http.StatusOK {
					t.Errorf("%s %s", response.Status, body)
				}
			}
			if len(statuses) > 0 {
				t.Errorf("the recording ended early, with status %d", <-statuses)
			}
		})
	}
}

// askTwice sends two requests at once, and gives their statuses. It leaves when the test ends.
func askTwice(t *testing.T, url string) <-chan int {
	statuses := make(chan int, 2)
	for range 2 {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		go func() {
			if response, err := http.DefaultClient.Do(request); err == nil {
				response.Body.Close()
				statuses <- response.StatusCode
			}
		}()
	}
	return statuses
}
