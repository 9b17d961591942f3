package lua_test

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/internal/langtest"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/lua"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

func TestValues(t *testing.T) {
	shop := langtest.Open(t, fixture.LuaShop(t).Start(t).Target(), lua.Detector())
	for expr, want := range map[string]string{
		"config":                    `{debug = false, host = "localhost", port = 8080, ratio = 0.5, tags = {"a", "b"}}`,
		"_G.config.tags.{2}":        `"b"`,
		"config.tags.[0]":           `"a"`,
		`sparse.{"two words"}`:      "true",
		"sparse.{10}":               `"ten"`,
		`sparse["two words"]`:       "true",
		`cache['user-7'].id`:        "7",
		"config.tags[ 1 ]":          `"a"`,
		"floats":                    "{1.0, -2.5e-07, 1e+100, math.huge, -9223372036854775808}",
		"text":                      `"tab\t quote\" escape\027 \255"`,
		"tick":                      "<function tick shop.lua:25 count = 3, step = 3>",
		"tick.count":                "3",
		`cache.{"user-7"}.id`:       "7",
		`_MAIN.cache.{"user-9"}.id`: "9",
	} {
		langtest.Equal(t, expr, shop.Print(expr), want)
	}
	if got := shop.Print("ring"); !strings.HasPrefix(got, "{next = <cycle 0x") {
		t.Errorf("ring is %s", got)
	}
	if got := shop.Print("workers[1]"); !strings.HasSuffix(got, " suspended at shop.lua:32>") {
		t.Errorf("a coroutine is %s", got)
	}
	langtest.Equal(t, "the export", shop.Export("config"), `{"debug":false,"host":"localhost","port":8080,"ratio":0.5,"tags":["a","b"]}`)
}

// After two full collections, all that Lua counts is reachable, ephemerons included.
func TestHeapIsWhatLuaCounts(t *testing.T) {
	process := fixture.LuaShop(t).Start(t)
	shop := langtest.Open(t, process.Target(), lua.Detector())
	langtest.Equal(t, "reachable bytes", shop.Heap().Bytes, process.Int(t, "bytes"))
	langtest.Equal(t, "the suspect", shop.Suspect(), "_MAIN.cache")
	langtest.Equal(t, "findings", shop.Findings(), "")

	memory, err := shop.Runtimes[0].(lang.MemoryAccountant).Memory(t.Context())
	langtest.Check(t, err)
	sizes := map[string]int64{}
	for _, part := range memory.Parts {
		sizes[part.Name] = part.Size
	}
	langtest.Equal(t, "the live part of memory", sizes["Lua's heap, live"], process.Int(t, "bytes"))
	// Lua allocates nearly all that this process does, so little is left to C.
	if left := sizes["malloc, held by C globals"] + sizes["malloc, held by Lua's objects"]; left > 20_000 {
		t.Errorf("C has %d bytes, of %v", left, sizes)
	}
}

func TestWeakTablesKeepNothingAlive(t *testing.T) {
	const script = `collectgarbage() collectgarbage("stop")
		values = setmetatable({{("v"):rep(100000)}}, {__mode = "v"})
		keys = setmetatable({[{}] = {("k"):rep(100000)}}, {__mode = "k"})
		kept = {} keys[kept] = {("s"):rep(100000)}
		keys[keys] = setmetatable({[kept] = {("n"):rep(100000)}}, getmetatable(keys)) -- only an ephemeron leads to this one
		local function clear() local a, b, c, d, e, f, g, h end clear()
		print("ready") io.stdout:flush() io.read()`
	exe := fixture.Executable{Command: []string{fixture.Lua(t), "-e", script}}
	target := langtest.Open(t, exe.Start(t).Target(), lua.Detector())
	garbage, err := target.Runtimes[0].(lang.HeapAnalyzer).Find(t.Context(), heap.Query{Garbage: true, Text: new("vvvv"), Type: "string"}, 0)
	langtest.Check(t, err)
	langtest.Equal(t, "the weak value, as garbage", garbage.Blocks, 1)
	a := target.Heap()
	langtest.Equal(t, "large strings reachable", a.Bytes/100_000, 2)
	langtest.Equal(t, "large strings left as garbage", min(a.Garbage/100_000, 2), 2)
}

// frames writes a trace as the script does from debug.getinfo and debug.getlocal.
func frames(trace stack.Trace) (calls, locals []string) {
	for _, f := range trace.Frames {
		if f.Lang != "lua" || f.File == "" || f.Function == "ready" {
			continue
		}
		if f.Function == "main chunk" {
			break // which is another coroutine's
		}
		name := f.Function
		if strings.HasPrefix(name, "function <") {
			name = "?"
		}
		calls = append(calls, fmt.Sprintf("%s:%d %s", path.Base(f.File), f.Line, name))
		for _, v := range f.Variables {
			locals = append(locals, v.Name)
		}
	}
	return calls, locals
}

func TestStacksAreLuas(t *testing.T) {
	process := fixture.LuaShop(t).Start(t)
	report := langtest.Open(t, process.Target(), lua.Detector()).Stacks()
	if len(report.Fibers) != 1 || report.Fibers[0].Count != 3 {
		t.Fatalf("the fibers are %v", report.Fibers)
	}
	for tag, trace := range map[string]stack.Trace{"running": report.Threads[0].Trace, "parked": report.Fibers[0].Trace} {
		calls, locals := frames(trace)
		if !slices.Equal(calls, process.Facts(tag)) || !slices.Equal(locals, process.Facts(tag+"-local")) {
			t.Errorf("%s: got %q and %q, but Lua says %q", tag, calls, locals, process.Lines)
		}
	}
	const want = "io.read [C] < ready shop.lua:67 < handle shop.lua:72 < function <shop.lua:78> shop.lua:78 < lua_callk < table.sort [C] < " +
		"function <shop.lua:77> shop.lua:78 < lua_pcallk < pcall [C] < function <shop.lua:76> shop.lua:77 < lua_resume < serve [C] < main chunk shop.lua:82 < lua_pcallk"
	if got := langtest.Calls(report.Threads[0].Trace, "lua_callk", "lua_pcallk", "lua_resume"); !strings.HasPrefix(got, want) {
		t.Errorf("the calls are %s", got)
	}
	langtest.Equal(t, "fetch holds", langtest.Holds(report.Fibers[0].Trace, "fetch")[len(`url = "/page/1", `):], `attempts = 2, ...1 = "extra"`)
}

func TestMetamethodsAreNamedAsLuaNamesThem(t *testing.T) {
	const script = `local events, depth = {}, 0
		local o, p = setmetatable({}, events), setmetatable({}, events)
		local uses = {
			function() return not o.x end, function() o.x = 1 end, function() return not (o + 1) end, function() return not (o >> p) end,
			function() return not -o end, function() return not #o end, function() return not (o .. "") end, function() return not (o == p) end,
			function() return not (o < 1) end, function() return not (o <= p) end, function() local c <close> = o end,
			function() print("ready") io.stdout:flush() io.read() end,
		}
		for event in ("index newindex add shr unm len concat eq lt le close"):gmatch("%a+") do
			events["__" .. event] = function()
				print("event __" .. debug.getinfo(1, "n").name:gsub("^__", ""))
				depth = depth + 1
				uses[depth + 1]()
			end
		end
		uses[1]()`
	process := fixture.Executable{Command: []string{fixture.Lua(t), "-e", script}}.Start(t)
	var got []string
	for _, f := range slices.Backward(langtest.Open(t, process.Target(), lua.Detector()).Stacks().Threads[0].Frames) {
		if f.Lang == "lua" && strings.HasPrefix(f.Function, "__") {
			got = append(got, f.Function)
		}
	}
	langtest.Equal(t, "their number", len(got), 11)
	langtest.Equal(t, "the metamethods", fmt.Sprint(got), fmt.Sprint(process.Facts("event")))
}

func TestClassesAreNamedAfterTheirVariables(t *testing.T) {
	const script = `Global, kept = {}, {}
		do
			local Point = {}
			function Point.new() return setmetatable({}, Point) end
			local Shape = {}
			function Shape.new() return setmetatable({}, {__index = Shape}) end
			kept = {Point.new(), Point.new(), Shape.new(), setmetatable({}, Global), setmetatable({}, {__name = "Named"})}
		end
		map = {[true] = {1}}
		print("ready") io.stdout:flush() io.read()`
	target := langtest.Open(t, fixture.Executable{Command: []string{fixture.Lua(t), "-e", script}}.Start(t).Target(), lua.Detector())
	for name, want := range map[string]int64{"Point": 2, "Shape": 1, "Global": 1, "Named": 1} {
		found, err := target.Runtimes[0].(lang.HeapAnalyzer).Find(t.Context(), heap.Query{Type: name + " table"}, 0)
		langtest.Check(t, err)
		langtest.Equal(t, name, found.Blocks, want)
	}
	langtest.Equal(t, "the thread", target.Stacks().Threads[0].State, "in C, called from Lua")

	v, err := target.Runtimes[0].Value("map", value.Options{})
	langtest.Check(t, err)
	var text strings.Builder
	_, err = value.WriteText(t.Context(), &text, v, value.Limits{Depth: 1}, 0)
	langtest.Check(t, err)
	langtest.Equal(t, "a map, cut short", text.String(), "{[true] = {...}}")
}

func TestEmbedded(t *testing.T) {
	for name, flags := range map[string][]string{
		"shared":   {"-O2", "-g", "-llua5.4"},
		"static":   {"-O0", "-l:liblua5.4.a"},
		"stripped": {"-O2", "-s", "-l:liblua5.4.a"},
	} {
		t.Run(name, func(t *testing.T) {
			exe := fixture.LuaHost(t, flags...)
			process := exe.Start(t, "sound")
			host := langtest.Open(t, process.Target(), decode.Detectors()...)
			langtest.Equal(t, "the states", host.Print("name")+host.Print("state2.name"), `"first""second"`)
			langtest.Equal(t, "the reference", host.Print("_REGISTRY.{"+process.Fact(t, "reference")+"}"), `"kept by reference"`)
			langtest.Equal(t, "facts", len(host.Runtimes[0].(lang.Describer).Info().Facts), 3) // so the closed state is not there

			report := host.Stacks()
			langtest.Equal(t, "greet holds", langtest.Holds(report.Threads[0].Trace, "greet [C]"),
				`index 1 = "tea", index 2 = 3, index 3 = "customer number 7 of the tea shop, by the station"`)
			langtest.Equal(t, "the host holds", langtest.Holds(report.Fibers[0].Trace, "the host [C]"), `index 1 = "kept by the host"`)

			findings := map[string]string{
				"sound": "", "checked": "",
				"overrun":   "error stack-overrun spread",
				"popped":    "warning unrooted the C function greet",
				"collected": "error dangling the C function greet",
				"global":    "warning dangling the C variable last_name",
			}
			for mistake, want := range findings {
				got := langtest.Open(t, exe.Start(t, mistake).Target(), lua.Detector()).Findings()
				if name == "stripped" && mistake != "overrun" {
					got, _, _ = strings.Cut(got, "host+0x")
					want = strings.TrimSuffix(strings.TrimSuffix(want, "greet"), "last_name")
				}
				langtest.Equal(t, mistake, got, want)
			}
			collected, err := langtest.Open(t, exe.Start(t, "collected").Target(), lua.Detector()).Runtimes[0].(lang.Verifier).Verify(t.Context())
			langtest.Check(t, err)
			langtest.Equal(t, "the evidence", fmt.Sprint(collected.Findings[0].Evidence), "[it runs within Lua's call of greet]")
		})
	}
}

func TestOCamlAndLuaShareAStack(t *testing.T) {
	fixture.Need(t, "lua5.4")
	for _, name := range []string{"4.13", "5.4"} { // those that link with the system's libraries
		t.Run(name, func(t *testing.T) {
			exe := fixture.Named(t, name).Build(t, fixture.Program{
				Sources: []string{"lua/embed_stubs.c", "lua/embed.ml"}, Strip: true,
				Flags: []string{"-ccopt", "-idirafter/usr/include", "-ccopt", "-idirafter/usr/include/x86_64-linux-gnu", "-cclib", "-Wl,--whole-archive,/usr/lib/x86_64-linux-gnu/liblua5.4.a,--no-whole-archive"},
			})
			both := langtest.Open(t, exe.Start(t).Target(), decode.Detectors()...)
			const want = `Embed.wait embed.ml:6 < wait [C] < check [string "rules = {limit = 3}..."]:3 < main chunk [string "rules = {limit = 3}..."]:5 < ` +
				"run_lua < Embed.evaluate embed.ml:8"
			if got := langtest.Calls(both.Stacks().Threads[0].Trace, "run_lua"); !strings.Contains(got, want) {
				t.Errorf("the calls are %s", got)
			}
		})
	}
}

func TestOtherVersionsAreRefusedByName(t *testing.T) {
	for program, want := range map[string]string{"lua5.3": "this is Lua 5.3.", "luajit": "LuaJIT is not supported"} {
		exe := fixture.Executable{Command: []string{fixture.Need(t, program), "-e", `print("ready") io.stdout:flush() io.read()`}}
		p, err := core.Open(t.Context(), exe.Start(t).Target(), core.Options{})
		langtest.Check(t, err)
		for _, err := range lang.Detect(p, decode.Detectors()) {
			if !strings.HasPrefix(fmt.Sprint(err), want) {
				t.Errorf("%s: %v", program, err)
			}
		}
		langtest.Check(t, p.Close())
	}
}
