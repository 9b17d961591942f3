package main

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/camlscope/camlscope/internal/fixture"
)

func TestWebGuards(t *testing.T) {
	address := explorer(t, demoSnapshot)
	for _, c := range []struct {
		path, host string
		status     int
	}{
		{"", "", 200},
		{"api/report/info", "localhost:1", 200},
		{"", "elsewhere.example", 403},
		{"api/report/info", "localhost.elsewhere.example", 403},
		{"api/report/dump?output=" + filepath.Join(t.TempDir(), "file"), "", 422},
		{"api/report/info?types=/", "", 422},
		{"api/page/types?bundle=" + filepath.Join(t.TempDir(), "file"), "", 422},
		{"api/tree?id=0", "", 200},
		{"api/flame/memory?at=Elsewhere.cache&id=0", "", 422},
		{"api/flame/memory?from=99999", "", 200},
		{"api/export?expr=Sever", "", 422},
		{"api/value?expr=Server&path=999", "", 422},
		{"api/value?expr=Server&from=-1", "", 422},
		{"api/tree?id=0.999", "", 422},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address+c.path, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Host = c.host
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != c.status {
			t.Errorf("/%s for host %q: status %d, want %d", c.path, c.host, response.StatusCode, c.status)
		}
	}
}

// Every word that a command prints, its notes included, must be in the explorer's answer.
func TestWebSaysWhatTheTerminalSays(t *testing.T) {
	address := explorer(t, demoSnapshot)
	words := func(text string) []string {
		return regexp.MustCompile(`[\pL\d?~]+`).FindAllString(strings.ToLower(text), -1)
	}
	var texts func(tree any) []string
	texts = func(tree any) (all []string) {
		switch tree := tree.(type) {
		case string:
			return words(tree)
		case []any:
			for _, part := range tree {
				all = append(all, texts(part)...)
			}
		case map[string]any:
			for key, part := range tree {
				if key != "link" {
					all = append(all, texts(part)...)
				}
			}
		}
		return all
	}
	for _, command := range []string{"info", "stack", "globals", "memory", "heap", "top", "verify"} {
		cmd := exec.Command("camlscope", command, demoSnapshot)
		cmd.Env = append(os.Environ(), "COLUMNS=140")
		printed, _ := cmd.CombinedOutput() // verify finds errors
		var page, about any
		_, body := get(t, address+"api/page/"+command)
		if err := json.Unmarshal(body, &page); err != nil {
			t.Fatal(err)
		}
		_, body = get(t, address+"api/about")
		if err := json.Unmarshal(body, &about); err != nil {
			t.Fatal(err)
		}
		shown := append(append(texts(page), texts(about.(map[string]any)["notes"])...), "note")
		if lost := slices.DeleteFunc(words(string(printed)), func(w string) bool { return slices.Contains(shown, w) }); len(lost) > 0 || len(printed) == 0 {
			t.Errorf("the page of %s lacks %q of:\n%s", command, lost, printed)
		}
	}
}

func TestWebTourByKeyboard(t *testing.T) {
	address := explorer(t, demoSnapshot)
	b := newBrowser(t)
	b.open(address + "#//")
	b.shows("OCaml 5.3.0", "Shop.accept", "Server.cache holds", "missing-barrier")
	b.picture("overview")

	b.press("2")
	b.shows("Retained memory", "Reachable:")
	b.picture("memory")
	b.press(kb.ArrowDown + kb.Enter)
	b.shows("Server.cache retains")
	// The id of another entry stands for a link from another snapshot.
	b.open(address + "#/memory?at=Server.cache&id=1")
	b.shows("Server.cache retains", "2,500")
	b.open(address + "#/memory?id=0")
	b.shows("Server.cache retains")

	b.press("3")
	b.shows("Reachable blocks", "string")
	b.press("5")
	b.shows("25 parked fibers", "Shop.checkout", "shop.ml:10")
	b.picture("stacks")
	b.click("summary", "The other 24")
	b.await(`document.querySelectorAll(".addresses a").length`, "24")
	b.shortcut("6")
	b.shows("Strings that contain")
	b.press("request=1234" + kb.Enter)
	b.shows("2 blocks", "Server.cache")
	b.picture("search")
	b.press("7")
	b.shows("Store_field")
	b.picture("verify")
	b.press("9")
	b.shows("Resident:")
	b.press("4")
	b.shows("Server.sessions", "session list")
	b.picture("globals")

	b.goTo("Server.cache")
	b.shows("2,450 more")
	b.press(kb.ArrowDown + kb.ArrowRight)
	b.await("document.querySelectorAll('[aria-expanded=true] > ul > li').length", "53")
	b.press(kb.ArrowDown + kb.ArrowDown)
	b.await("location.hash", "&at=1")
	b.shows("Server.cache.[0].(1)", "wosize", "field 2", "referred to by", "Server.cache.data")
	b.picture("value")
	selected := b.eval("location.hash")
	b.do(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(chromedp.ModifierShift)))
	b.settle()
	if now := b.eval("location.hash"); now != selected {
		t.Errorf("Shift+Tab moved the selection from %s to %s", selected, now)
	}
	b.press(kb.Escape)
	b.goTo("server.cache")
	b.shows("did you mean Server.cache", "An EXPR is one of")
}

func TestWebPagesALiveProcessAndKeepsTextAsText(t *testing.T) {
	all := fixture.Compilers(t)
	p := all[len(all)-1].Build(t, fixture.Program{Sources: []string{"web/markup.ml"}}).Start(t)
	address := explorer(t, p.Target())
	if status, _ := os.ReadFile("/proc/" + p.Target() + "/status"); !strings.Contains(string(status), "TracerPid:\t0\n") {
		t.Errorf("the process is still held:\n%s", status)
	}
	b := newBrowser(t)
	const markup = `<img src=x onerror=\"document.title='obeyed'\"></script><b id=injected>`
	harmless := func() {
		t.Helper()
		b.shows(markup)
		if found := b.eval(`document.querySelectorAll("img, #injected").length + document.title`); strings.Contains(found, "obeyed") || found[0] != '0' {
			t.Errorf("the target's text became markup: %s", found)
		}
	}
	b.open(address + "#/value?expr=Markup.comments")
	b.shows("{id = 49;", "… more")
	b.eval(`document.querySelector(".tree .more").click()`)
	b.shows("{id = 99;")
	harmless()
	b.open(address + "#/value?expr=Markup.comments&path=99999")
	b.await(`document.querySelector("[aria-selected]")?.innerText`, "{id = 99999;")
	b.open(address + "#/search?text=injected")
	b.shows("<b id=injected>")
	b.open(address + "#/value?expr=Markup.comments&path=60.1")
	harmless()
}

func TestWebLeadsPastEveryCut(t *testing.T) {
	p := fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"web/corners.ml"}}).Start(t)
	address := explorer(t, p.Target())
	b := newBrowser(t)
	const selected = `document.querySelector("[aria-selected]")?.firstChild.innerText`

	b.open(address + "#/value?expr=Corners.table")
	b.shows("4,950 more")
	b.fill("Go to", "key-4321")
	b.await(selected, "data-4321")
	b.await("decodeURIComponent(location.hash)", `at={"key-4321"}`)
	b.open(b.eval("location.href"))
	b.await(selected, "data-4321")
	b.click(".more", "earlier")
	b.fill("Filter", "data-77")
	b.await(`document.querySelectorAll(".tree ul > [role=treeitem]").length`, "11")
	b.do(chromedp.Reload())
	b.await(`document.querySelectorAll(".tree ul > [role=treeitem]").length`, "11")
	if _, body := get(t, b.eval(`document.querySelector(".tree .export").href`)); strings.Count(string(body), "\n") != 5000 {
		t.Errorf("the export has %d lines", strings.Count(string(body), "\n"))
	}

	// A request that fails can be tried again.
	b.open(address + "#/value?expr=Corners.numbers")
	b.shows("(49, -49)")
	b.eval(`(window.realFetch = fetch, window.fetch = () => Promise.reject(new Error()))`)
	b.click(".tree .more", "more")
	b.shows("does not answer")
	b.eval(`window.fetch = window.realFetch`)
	b.click(".tree .more", "more")
	b.shows("(99, -99)")
	b.fill("Go to", "99999")
	b.await(selected, "(99999, -99999)")

	b.open(address + "#/value?expr=Corners.spaced")
	b.shows(`"-> two    words"`, "In memory")
	b.await(`document.querySelectorAll(".words a").length`, "0")
	b.goTo("Corners.(0) : string * int")
	b.shows(`("db.internal.example", 5432)`)

	b.open(address + "#/value?expr=Corners.popular")
	b.shows("5 shown")
	b.click(".detail .more", "show more")
	b.shows("Corners.fans.(11)", "Corners.fans.(0)")

	b.open(address + "#/search?text=NEEDLE")
	b.shows("xNEEDLEx", "at byte 3,000,000")
	b.open(address + "#/search?text=db.internal")
	b.click("td a", "0x")
	b.shows("static data", "Corners.config.host")

	b.open(address + "#/memory?at=Corners.wide")
	b.shows("much_longer_still")
	b.picture("long-type")
	b.await(`[...document.querySelectorAll("td.text:nth-child(3)")].every((cell) => cell.clientWidth > 100)`, "true")

	// Back returns to the same place in the same list.
	b.open(address + "#/value?pattern=*")
	b.shows("Corners.config")
	b.fill("Filter", "Stdlib")
	b.click(".more", "more")
	b.eval("scrollTo(0, 1500)")
	b.click("a", "Stdlib.stdout")
	b.shows("In memory")
	b.eval("history.back()")
	b.await(`scrollY + " " + document.querySelector("main input")?.value`, "1500 Stdlib")
}

func TestWebOnAnLwtServer(t *testing.T) {
	p := fixture.Server(t).Start(t)
	before := filepath.Join(t.TempDir(), "before.core")
	fixture.Run(t, "", "camlscope", "dump", p.Target(), "-o", before)
	p.Next(t)
	address := explorer(t, before, p.Target())
	b := newBrowser(t)
	b.open(address)
	b.shows("Growth", "Reachable: +", "cache")
	b.await(`document.querySelector(".box.grew3")?.ariaLabel`, "B")
	b.picture("growth")
	b.click("td a", "Store.Session.t, 1,000 → 2,000")
	b.shows("cart = ", "earlier", "referred to by")
	b.goTo("main.handle") // main is also a symbol of C
	b.shows("did you mean Main.handle")

	// A row of the histogram leads to as many blocks, and each of them keeps its type.
	for by, name := range map[string]string{"type": "Session.t", "kind": "string", "shape": "2 ", "closure": ".ml:"} {
		b.open(address + "#/histogram?by=" + by)
		row := `[...document.querySelectorAll("tbody tr")].find((row) => row.querySelector("a")?.text.includes("` + name + `"))`
		b.await(row+"?.innerText", name)
		b.picture("histogram-" + by)
		blocks := b.eval(row + ".cells[2].innerText")
		b.eval(row + `.querySelector("a").click()`)
		b.await(`document.querySelector(".document .bold")?.innerText`, blocks+" block")
		if by == "type" {
			b.click("td a", "0x")
			b.shows("cart = ")
			b.picture("instance")
		}
	}
	b.open(address + "#/stacks?show=values")
	b.shows("main.ml:31", "let () = Lwt_main.run (main ())")
	b.picture("frames")
	b.open(address + "#/overview")
	b.shows("Who holds the memory")
	b.picture("server")
	b.press("8")
	b.shows("Lwt task", "traffic.ml:")
	b.picture("tasks")
	b.press("9")
	b.shows("Resident:")
	b.picture("resident")
	b.press("2")
	b.shows("others")
	b.picture("server-memory")
	// The promises on the way to the server's state are not drawn.
	b.await(`document.querySelector(".box[aria-label*='› ctx,']")?.style.top`, "48px")
	b.crawl(address)
}

func TestWebOnAStrippedProgram(t *testing.T) {
	// As in a container, the executable is away from its type files.
	exe := fixture.Server(t).Stripped(t)
	alone := filepath.Join(t.TempDir(), "shop")
	fixture.Run(t, "", "cp", exe.Path, alone)
	exe.Path, exe.Command = alone, []string{alone}
	address := explorer(t, exe.Start(t).Target())
	b := newBrowser(t)
	b.open(address)
	b.shows("without any", "--types", "--bundle")
	b.picture("stripped")
	b.click("a", "Every unit")
	b.shows("no types")
	b.crawl(address)
}

func TestWebOnATruncatedCore(t *testing.T) {
	core := fixture.Server(t).Start(t).KernelCore(t)
	info, err := os.Stat(core)
	if err == nil {
		err = os.Truncate(core, info.Size()/2)
	}
	if err != nil {
		t.Fatal(err)
	}
	address := explorer(t, core)
	b := newBrowser(t)
	b.open(address)
	b.await(`document.querySelector(".card")?.innerText`, "missing", "truncated")
	b.shows("SIGABRT", "at least", "Not checked")
	b.picture("truncated")
	b.crawl(address)
}

func TestWebDrawsAProfile(t *testing.T) {
	exe := fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"record/work.ml"}})
	profile := filepath.Join(t.TempDir(), "cpu.pb.gz")
	fixture.Run(t, "", "camlscope", "record", "--rate", "999", "-o", profile, "--", exe.Path, "exit")
	address := explorer(t, profile)
	b := newBrowser(t)
	b.open(address)
	b.shows("of CPU", "work.ml:3")
	b.picture("profile")
	b.click(".box", "Work.large")
	b.open(b.eval("location.href"))
	b.shows("These stacks have", "Work.spin")
	b.crawl(address)
}

func TestWebHonoursTheThreadFlag(t *testing.T) {
	program := fixture.Program{Sources: []string{"record/waiting.ml"}, Libraries: []string{"unix", "threads"}}
	p := fixture.Named(t, "5.3").Build(t, program).Start(t)
	threads, err := os.ReadDir("/proc/" + p.Target() + "/task")
	if err != nil {
		t.Fatal(err)
	}
	other := threads[slices.IndexFunc(threads, func(e os.DirEntry) bool { return e.Name() != p.Target() })].Name()
	_, body := get(t, explorer(t, p.Target(), "--thread", other)+"api/page/stack")
	if first := regexp.MustCompile(`"Thread (\d+)"`).FindSubmatch(body); first == nil || string(first[1]) != other {
		t.Errorf("the first thread is %q, want %s", first, other)
	}
}
