package debugger

import "testing"

func TestHitCounts(t *testing.T) {
	for text, want := range map[string]string{"3": "..x...", "== 3": "..x...", ">4": "....xx", "% 2": ".x.x.x", "!= 1": ".xxxxx", "% 0": "", "=> 2": "", "x": ""} {
		got := ""
		if holds, err := parseHitCount(text); err == nil {
			for n := range uint64(6) {
				got += map[bool]string{true: "x", false: "."}[holds(n+1)]
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
