package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/camlscope/camlscope/internal/fixture"
)

var screenshots = flag.String("screenshots", "", "save pictures of the explorer in this `folder`")

const demoSnapshot = "../internal/command/explore/demo/shop.zst"

// explorer starts camlscope web, and returns the address that it prints.
func explorer(t *testing.T, args ...string) string {
	return serving(t, append([]string{"web"}, args...)...)
}

// serving starts a command that listens, and returns the address that it prints.
func serving(t *testing.T, args ...string) string {
	cmd := exec.Command("camlscope", args...)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()); err != nil {
			t.Errorf("after Ctrl-C: %v", err)
		}
	})
	address, err := bufio.NewReader(stdout).ReadString('\n')
	if !strings.HasPrefix(address, "http://127.0.0.1:") {
		t.Fatalf("it printed %q, %v", address, err)
	}
	return strings.TrimSpace(address)
}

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

// A browser is a tab of headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	// The defaults keep Chromium off the network, and drop its sandbox only for root.
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(fixture.Need(t, "chromium")), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(time.Minute))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// open loads a link afresh, as when it is pasted into a new tab.
func (b browser) open(link string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(link))
}

func (b browser) press(keys string) { b.t.Helper(); b.do(chromedp.KeyEvent(keys)) }

// goTo types an expression after the key /. That key goes as one event, as from
// a keyboard: press sends its character apart, which the page cannot hold back.
func (b browser) goTo(expr string) {
	b.t.Helper()
	slash := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"}
	if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, slash); err != nil {
		b.t.Fatal(err)
	}
	b.press(expr + kb.Enter)
}

func (b browser) eval(script string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// await waits until the page is at rest, and what script gives holds every text.
func (b browser) await(script string, texts ...string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		got := b.eval(`document.querySelector("[aria-busy]") ? "" : ` + script)
		missing := slices.IndexFunc(texts, func(text string) bool { return !strings.Contains(got, text) })
		if missing < 0 {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("%s never held %q, but:\n%s", script, texts[missing], got)
		}
	}
}

func (b browser) shows(texts ...string) { b.t.Helper(); b.await("document.body.innerText", texts...) }

// picture saves the page in light and dark, if -screenshots asks for that.
func (b browser) picture(name string) {
	for _, scheme := range []string{"dark", "light"} {
		if *screenshots == "" {
			return
		}
		b.eval(fmt.Sprintf("document.documentElement.style.colorScheme = %q", scheme))
		png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		if err == nil {
			err = os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), png, 0o644)
		}
		if err != nil {
			b.t.Fatal(err)
		}
	}
}

func TestWebTourByKeyboard(t *testing.T) {
	address := explorer(t, demoSnapshot)
	b := newBrowser(t)
	b.open(address)
	b.shows("ocaml 5.3.0", "Shop.accept", "Server.cache retains 2.", "missing-barrier")
	b.picture("overview")

	b.press("2")
	b.shows("Within all reachable memory")
	b.picture("memory")
	b.press(kb.ArrowDown + kb.Enter)
	b.shows("Within Server.cache")
	b.open(b.eval("location.href"))
	b.shows("Within Server.cache", "2,500")

	b.press("3")
	b.shows("Reachable blocks", "string")
	b.picture("histogram")
	b.press("5")
	b.shows("25 parked fibers", "Shop.checkout", "shop.ml:10")
	b.picture("stacks")
	b.press("6")
	b.shows("Strings that contain")
	b.press(kb.Tab + kb.Tab + "request=1234" + kb.Enter)
	b.shows("2 blocks", "Server.cache")
	b.picture("search")
	b.press("7")
	b.shows("Store_field")
	b.press("4")
	b.shows("Server.sessions", "session list")
	b.picture("globals")

	b.goTo("Server.cache")
	b.shows("2,450 more")
	b.press(kb.ArrowDown + kb.ArrowRight)
	b.await("document.querySelectorAll('[aria-expanded=true] > ul > li').length", "53")
	b.press(kb.ArrowDown + kb.ArrowDown)
	b.await("location.hash", "path=0.1")
	b.shows("wosize", "field 2", "Referrers", "Server.cache.data")
	b.picture("value")
	b.goTo("Sever")
	b.shows("did you mean Server")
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
	b.eval(`document.querySelector(".more").click()`)
	b.shows("{id = 99;")
	harmless()
	b.open(address + "#/value?expr=Markup.comments&path=99999")
	b.await(`document.querySelector("[aria-selected]")?.innerText`, "{id = 99999;")
	b.open(address + "#/search?text=injected")
	b.shows("<img src=x")
	b.open(address + "#/value?expr=Markup.comments&path=60.1")
	harmless()
}
