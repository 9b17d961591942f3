package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/internal/fixture"
)

var crawled = flag.String("crawl", "", "follow every link of the explorer at this `address`")

// TestWebCrawl is for a target of one's own.
func TestWebCrawl(t *testing.T) {
	if *crawled == "" {
		t.Skip("-crawl names no explorer")
	}
	newBrowser(t).crawl(*crawled)
}

// A crawler follows the explorer's links without a browser, which would take a tenth of a second
// for each. It asks the server what the page would ask, and finds the links in the answers.
type crawler struct {
	t       *testing.T
	address string
	client  http.Client
	about   struct {
		Home           string
		Views, Reports []string
	}
	queue  []string
	seen   map[string]bool   // links
	taken  map[[2]string]int // links, by the kinds of page that they lead from and to
	asked  sync.Map          // requests, whose links have therefore been found
	blocks atomic.Int64      // the values visited
}

// wholeBlocks is how many values get the whole of their page. Any more are only evaluated.
const wholeBlocks = 3000

// A visit is what following one link gave.
type visit struct {
	link     string
	requests []string
	links    []string
}

// An answer has the parts of any route's answer that hold text or links.
type answer struct {
	render.Document
	Page, Heading       render.Document
	Uses                map[string]render.Document
	Trail, Boxes, Words []struct{ Link string }

	Expr, Addr, Kind, Summary, Error string
}

// crawl follows links from the first page, as many as [quota] allows.
//
// The browser opens the first link of each kind too. It must ask for nothing that
// the crawler did not, and any link that only it shows is followed as well.
func (b browser) crawl(address string) {
	b.t.Helper()
	const atOnce = 16 // which keeps the server busy while its answers are read
	c := &crawler{t: b.t, address: address, queue: []string{"#/"}}
	c.seen, c.taken = map[string]bool{}, map[[2]string]int{}
	c.client.Transport = &http.Transport{MaxIdleConnsPerHost: atOnce}
	defer c.client.CloseIdleConnections()
	_, body := get(b.t, address+"api/about")
	if err := json.Unmarshal(body, &c.about); err != nil {
		b.t.Fatal(err)
	}
	b.open(address)
	b.settle()
	opened := map[string]bool{}
	for followed := 0; followed < len(c.queue); {
		visits := make([]visit, min(atOnce, len(c.queue)-followed))
		var wg sync.WaitGroup
		for i := range visits {
			wg.Go(func() { visits[i] = c.visit(c.queue[followed+i]) })
		}
		wg.Wait()
		for _, v := range visits {
			if kind := kindOf(v.link); !opened[kind] && c.blocks.Load() <= wholeBlocks {
				opened[kind] = true
				v.links = append(v.links, b.compare(v)...)
			}
			c.add(v)
			followed++
			if followed%2000 == 0 {
				b.t.Logf("followed %d links of %d so far", followed, len(c.queue))
			}
		}
	}
	b.t.Logf("followed %d links, and opened %d kinds in the browser", len(c.seen), len(opened))
}

// quota returns how many links are followed from pages like one to each kind of page.
// Those on the views as they open are all taken. A server has tens of thousands
// beyond those, which are for a long run.
func quota(from string) int {
	if _, parameters := parseLink(from); len(parameters) == 0 || fixture.Long() {
		return math.MaxInt
	}
	return 10
}

// add queues the new links of a visit.
func (c *crawler) add(v visit) {
	// Where only some are taken, they should not all be the first rows.
	slices.SortFunc(v.links, func(a, b string) int {
		return cmp.Compare(crc32.ChecksumIEEE([]byte(a)), crc32.ChecksumIEEE([]byte(b)))
	})
	from, most := kindOf(v.link), quota(v.link)
	for _, link := range v.links {
		if key, kinds := canonical(link), [2]string{from, kindOf(link)}; !c.seen[key] && c.taken[kinds] < most {
			c.seen[key] = true
			c.taken[kinds]++
			c.queue = append(c.queue, link)
		}
	}
}

func parseLink(link string) (view string, parameters url.Values) {
	view, query, _ := strings.Cut(strings.TrimPrefix(link, "#/"), "?")
	parameters, _ = url.ParseQuery(query) // the page and the server both encode it
	return view, parameters
}

// canonical is equal for links that differ only in the order and encoding of their parameters.
func canonical(link string) string {
	view, parameters := parseLink(link)
	return strings.TrimSuffix("#/"+cmp.Or(view, "/")+"?"+parameters.Encode(), "?")
}

// kindOf is equal for links that the page takes in the same way.
func kindOf(link string) string {
	view, parameters := parseLink(link)
	return fmt.Sprint(view, slices.Sorted(maps.Keys(parameters)), parameters["by"], parameters["grouping"], parameters["show"])
}

// compare opens a link in the browser, and returns the links that only the page makes, such as its tabs.
func (b browser) compare(v visit) (own []string) {
	b.t.Helper()
	b.eval(`performance.clearResourceTimings()`)
	b.eval(fmt.Sprintf("(history.pushState(null, '', %q), dispatchEvent(new Event('hashchange')))", v.link))
	b.settle()
	text := b.eval(`document.querySelector("main").innerText`)
	failures := b.eval(`[...document.querySelectorAll(".failure")].map((e) => e.textContent)`)
	if failures != "" || strings.TrimSpace(text) == "" || strings.Contains(text, "Nothing here contains") {
		b.t.Errorf("%s is a dead end in the browser: %s\n%.300s", v.link, failures, text)
	}
	for request := range strings.FieldsSeq(b.eval(`performance.getEntriesByType("resource").map((e) => e.name).join(" ")`)) {
		_, route, isAPI := strings.Cut(request, "/api/")
		if isAPI && route != "about" && !slices.Contains(v.requests, canonical(route)) {
			b.t.Errorf("for %s the browser asks for %s, and the crawler only for %s", v.link, route, v.requests)
		}
	}
	known := map[string]bool{}
	for _, link := range v.links {
		known[canonical(link)] = true
	}
	shown := strings.Fields(b.eval(`[...document.querySelectorAll("a[href^='#']")].map((a) => a.getAttribute("href")).join(" ")`))
	return slices.DeleteFunc(shown, func(link string) bool { return known[canonical(link)] })
}

// visit makes the requests of a link's view.
func (c *crawler) visit(link string) visit {
	v := visit{link: link}
	view, p := parseLink(link)
	ask := func(route string, parameters ...string) answer { return c.ask(&v, route, parameters...) }
	has := func(name string) bool {
		return slices.Contains(c.about.Views, name) || slices.Contains(c.about.Reports, name)
	}
	isIf := func(condition bool) string { return map[bool]string{true: "true"}[condition] }
	show := p.Get("show")
	view = cmp.Or(view, c.about.Home)
	switch view {
	case "overview":
		ask("page/info")
		ask("page/stack", "no-fibers", "true", "narrow", "1")
		for view, command := range map[string]string{"memory": "top", "tasks": "tasks", "verify": "verify", "types": "types"} {
			if has(view) {
				ask("page/" + command)
			}
		}
	case "memory", "growth", "profile":
		ask("flame/"+view, "at", p.Get("at"), "id", p.Get("id"), "from", p.Get("from"), "function", p.Get("function"), "show", show)
	case "histogram":
		ask("page/heap", "by", cmp.Or(p.Get("by"), "kind"), "limit", "2000")
	case "stacks", "tasks":
		command := map[string]string{"stacks": "stack", "tasks": "tasks"}[view]
		ask("page/"+command, "values", isIf(show == "values"), "full", isIf(show == "full"), "first", p.Get("thread")+p.Get("task"))
		if view == "stacks" && has("actors") {
			ask("page/actors", "limit", "100")
		}
	case "function":
		ask("function", "name", p.Get("name"), "file", p.Get("file"), "line", p.Get("line"))
	case "search":
		if p.Get("by") == "garbage" {
			ask("page/find", "garbage", "true", "limit", "50")
		} else if p.Has("text") {
			ask("page/find", cmp.Or(p.Get("by"), "string"), p.Get("text"), "by", p.Get("grouping"), "limit", "50")
		}
	case "resident":
		if p.Has("part") {
			ask("resident", "part", p.Get("part"))
		} else {
			ask("page/memory")
			ask("page/memory", "limit", "0")
		}
	case "verify":
		ask("page/verify")
	case "types":
		ask("page/types", "all", isIf(show == "all"))
	case "value":
		if !p.Has("expr") {
			ask("page/globals", "arg", p.Get("pattern"))
			break
		}
		selected := ask("value", "expr", p.Get("expr"), "raw", p.Get("raw"), "brief", "1", "count", "0")
		if selected.Kind == "invalid" && strings.Contains(selected.Summary, "truncated") {
			c.t.Errorf("%s leads to no memory", link)
		}
		if c.blocks.Add(1) > wholeBlocks {
			break
		}
		ask("value", "expr", p.Get("expr"), "raw", p.Get("raw"), "brief", "1", "count", "50")
		v.links = append(v.links, render.ValueLink(p.Get("expr")).URL(), render.ViewLink("value", "expr", p.Get("expr"), "raw", "1").URL())
		ask("page/print", "arg", p.Get("expr"), "raw", isIf(p.Has("raw")))
		inHeap := selected.Addr != "" && selected.Kind != "invalid" && selected.Kind != "foreign"
		if why := []string{"arg", selected.Addr, "limit", "5"}; inHeap && has("memory") {
			ask("page/why", why...)
		} else { // the page tries it for what may be a damaged block
			v.requests = append(v.requests, render.ViewLink("page/why", why...).URL())
		}
		if (selected.Addr != "" || selected.Kind == "invalid") && has("explain") {
			ask("words", "expr", cmp.Or(selected.Addr, selected.Expr), "limit", "24")
		}
	default:
		c.t.Errorf("%s names no view", link)
	}
	return v
}

// ask makes one request, checks the answer, and adds its links to a visit.
func (c *crawler) ask(v *visit, route string, parameters ...string) (a answer) {
	request := render.ViewLink(route, parameters...).URL()
	v.requests = append(v.requests, request)
	if _, asked := c.asked.LoadOrStore(request, true); asked {
		return a
	}
	response, err := c.client.Get(c.address + "api/" + strings.TrimPrefix(request, "#/"))
	if err == nil {
		err = errors.Join(json.NewDecoder(response.Body).Decode(&a), response.Body.Close())
	}
	if err != nil || response.StatusCode != http.StatusOK {
		c.t.Errorf("%s fails at %s: %s %v", v.link, route, a.Error, err)
		return a
	}
	for _, box := range slices.Concat(a.Trail, a.Boxes, a.Words) {
		if box.Link != "" {
			v.links = append(v.links, box.Link)
		}
	}
	sections := slices.Concat(a.Sections, a.Page.Sections, a.Heading.Sections)
	for _, doc := range a.Uses {
		sections = append(sections, doc.Sections...)
	}
	if len(sections) == 0 && len(a.Notes) == 0 && a.Summary == "" {
		c.t.Errorf("%s is empty at %s", v.link, route)
	}
	for _, section := range sections {
		for _, block := range section.Blocks {
			c.read(v, block)
		}
	}
	for _, note := range slices.Concat(a.Notes, a.Page.Notes) {
		v.take(note)
	}
	return a
}

func (c *crawler) read(v *visit, block render.Block) {
	text, _ := v.take(block.Spans)
	if strings.HasSuffix(text, "block matches.") {
		c.t.Errorf("%s finds nothing", v.link)
	}
	for _, addr := range block.Addrs {
		v.links = append(v.links, render.ValueLink(addr.String()).URL())
	}
	for _, row := range block.Rows {
		text, leads := v.take(slices.Concat(row.Cells...))
		isRemark := len(row.Cells[0]) == 0 // on the row above
		if !leads && !isRemark {
			c.t.Errorf("on %s, the row %q leads nowhere", v.link, text)
		}
	}
}

// take adds the links of some spans. It returns their text, and whether they lead anywhere or say why not.
func (v *visit) take(spans []render.Span) (text string, leads bool) {
	for _, span := range spans {
		text += span.Text
		leads = leads || span.Link != "" || span.More || span.Absent
		if span.Link != "" {
			v.links = append(v.links, span.Link)
		}
	}
	return text, leads
}
