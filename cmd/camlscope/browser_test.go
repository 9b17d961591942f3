package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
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

var patience = flag.Duration("patience", 2*time.Minute, "how long the explorer may take to show something")

const demoSnapshot = "../../testdata/shop/shop.zst"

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

// shortcut presses a key as one event, as from a keyboard: press sends its
// character apart, which the page cannot hold back.
func (b browser) shortcut(key string) {
	b.t.Helper()
	event := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: key, Text: key}
	if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, event); err != nil {
		b.t.Fatal(err)
	}
}

// goTo types an expression after the key /.
func (b browser) goTo(expr string) {
	b.t.Helper()
	b.shortcut("/")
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
	for deadline := time.Now().Add(*patience); ; time.Sleep(20 * time.Millisecond) {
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

// click clicks the first element of a kind whose text holds text.
func (b browser) click(selector, text string) {
	b.t.Helper()
	find := fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q))", selector, text)
	b.await(find+"?.textContent", text)
	b.eval(find + ".click()")
	b.settle()
}

// fill types into the field with a label, and presses Enter.
func (b browser) fill(label, text string) {
	b.t.Helper()
	b.eval(fmt.Sprintf("document.querySelector('input[aria-label^=%q]').select()", label))
	b.press(text + kb.Enter)
}

// settle lets the page take up an event, such as a change of its link.
func (b browser) settle() {
	b.t.Helper()
	b.eval("(window.settled = false, setTimeout(() => (window.settled = true)))")
	b.await("window.settled", "true")
}

// picture saves the page in light and dark, wide and narrow, if -screenshots asks for that.
func (b browser) picture(name string) {
	if *screenshots == "" {
		return
	}
	for _, width := range []int64{800, 1280} {
		b.do(chromedp.EmulateViewport(width, 800))
		for _, scheme := range []string{"dark", "light"} {
			b.eval(fmt.Sprintf("document.documentElement.style.colorScheme = %q", scheme))
			png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			if err == nil {
				err = os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), png, 0o644)
			}
			if err != nil {
				b.t.Fatal(err)
			}
		}
	}
}
