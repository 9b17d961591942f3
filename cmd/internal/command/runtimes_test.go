package command_test

import (
	"regexp"
	"testing"

	"github.com/camlscope/camlscope/internal/fixture"
)

func TestCommandsOnLua(t *testing.T) {
	shop := fixture.LuaShop(t).Start(t).Target()
	const script = "local function spin(n) local x = 0\nfor i = 1, n do x = x + i % 7 end\nreturn x end\n" +
		"print('ready') io.stdout:flush()\nwhile true do pcall(function() local x = spin(1e6) return x end) end"
	busy := fixture.Executable{Command: []string{fixture.Need(t, "lua5.4"), "-e", script}}.Start(t).Target()
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"info", shop, "--json"}, 0, `"runtime": "lua"`},
		{[]string{"globals", shop}, 0, `(?m)^config = \{debug = false`},
		{[]string{"export", shop, "config.tags"}, 0, `^"a"\n"b"\n$`},
		{[]string{"find", shop, "--type", "Session table", "--limit", "1"}, 0, `^2,000 blocks`},
		{[]string{"why", shop, `cache.{"user-7"}.page`}, 0, `_MAIN\.cache\.\{"user-7"\}\.page`},
		{[]string{"print", shop, "confg"}, 1, "did you mean config"},
		{[]string{"print", shop, "config", "--runtime", "ocaml"}, 1, "no OCaml runtime"},
		{[]string{"print", shop, "config", "--runtime", "perl"}, 2, "want one of ocaml, lua"},
		{[]string{"record", busy, "--duration", "1s", "-o", t.TempDir() + "/cpu.folded"}, 0, `spin`},
	} {
		if output, status := runOnVM(c.args...); status != c.status || !regexp.MustCompile(c.want).MatchString(output) {
			t.Errorf("%s: status %d, want %d and %s in\n%s", c.args, status, c.status, c.want, output)
		}
	}
}
