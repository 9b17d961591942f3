package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/camlscope/camlscope/internal/fixture"
)

// firstCard gives the text of the card that the overview shows first, whatever its place in the document.
const firstCard = `[...document.querySelectorAll(".parts > .card")].sort((a, b) => a.offsetTop - b.offsetTop)[0]?.innerText`

func TestWebWordsWaitsAsTheTerminalDoes(t *testing.T) {
	program := fixture.Program{Sources: []string{"web/stuck.ml"}, Libraries: []string{"unix", "threads"}}
	p := fixture.Named(t, "5.3").Build(t, program).Start(t)
	abandoned := regexp.MustCompile(`waits for mutex Stuck.ledger, left locked by thread \d+, which has ended`)
	joined := regexp.MustCompile(`(?m)waits for (thread (\d+)) to end$`)
	// The program says that it is ready just before its threads block.
	var printed []byte
	for deadline := time.Now().Add(*patience); !abandoned.Match(printed) || !joined.Match(printed); {
		if time.Now().After(deadline) {
			t.Fatalf("the threads never waited:\n%s", printed)
		}
		printed, _ = exec.Command("camlscope", "stack", p.Target()).Output() // the deadline reports a failure
	}
	join := joined.FindStringSubmatch(string(printed))

	address := explorer(t, p.Target())
	b := newBrowser(t)
	b.open(address)
	b.await(firstCard, "Threads", string(abandoned.Find(printed)))
	b.picture("abandoned")
	b.press("5")
	b.shows(string(abandoned.Find(printed)), join[0]+"\n")
	if text := b.eval("document.body.innerText"); strings.Contains(text, "held by") {
		t.Errorf("no thread holds anything, but the page says:\n%s", text)
	}
	b.click(".paragraph a", join[1])
	b.await(`document.querySelector(".section")?.innerText`, "Thread "+join[2], "Stuck.audit")
	b.click("a", "Stuck.ledger")
	b.shows("<mutex, locked")
}

func TestWebShowsTheCallerOfACrashedStub(t *testing.T) {
	program := fixture.Program{Sources: []string{"web/deep_stubs.c", "web/deep.ml"}}
	address := explorer(t, fixture.Named(t, "5.3").Build(t, program).Launch(t).AwaitCore(t))
	b := newBrowser(t)
	b.open(address)
	b.await(firstCard, "crashed with SIGSEGV at address 0x48", "read_cell", "level_10", "Deep.answer", "let code = parse 0x48 in")
	b.picture("crash")
	b.click(".line a", "Deep.answer")
	b.await(`document.querySelector(".listing [aria-current]")?.innerText`, "let code = parse 0x48 in")
	b.shows("print_endline (request", `request : string = "GET /tea"`)
	b.picture("function")
	b.click(".line a", "level_5")
	b.shows("Stacks that pass through it", "Deep.answer")
}

func TestWebShowsTheWordsOfAFindingInAFrame(t *testing.T) {
	p := fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"web/overrun.ml"}}).Start(t)
	address := explorer(t, p.Target())
	b := newBrowser(t)
	b.open(address)
	b.await(firstCard, "Heap faults", "bad-padding", "And 3 more like it")
	b.picture("finding")
	b.press("7")
	b.shows("4 errors")
	links := strings.Fields(b.eval(`[...document.querySelectorAll("[data-alarm] a")].map((a) => a.href).join(" ")`))
	blocks := map[string]bool{}
	for _, link := range links {
		b.open(link)
		b.shows("a damaged block", "5858585858585858", "serve (overrun.ml:")
		blocks[b.eval(`document.querySelector(".words").closest(".card").querySelector(".bold").innerText`)] = true
	}
	if len(blocks) != 4 {
		t.Errorf("the finding's links %q lead to %d blocks, want 4", links, len(blocks))
	}
	b.picture("damaged")
}
