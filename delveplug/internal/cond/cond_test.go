package cond

import (
	"errors"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/value"
)

func lookUp(expr string) (value.Value, error) {
	text, ok := map[string]string{
		"n": "3", "big": "9223372036854775807L", "x": "2.5", "missing": "nan", "ok": "true", "c": `'\n'`, "f'": "1",
		"s": `"a && (b"`, "bytes": `"\000\255"`, "colour": "Red", "opt": "Some [1; 2]", "Unit.n": "3", "nothing": "false",
	}[expr]
	if !ok {
		return value.Value{}, errors.New("unknown " + expr)
	}
	return value.Value{Text: text}, nil
}

func test(text string) (bool, error) {
	c, err := Parse(text)
	if err != nil {
		return false, err
	}
	return c(lookUp)
}

func TestConditions(t *testing.T) {
	for text, want := range map[string]bool{
		"n = 3": true, "n==3": true, "n <> 3": false, "n != 4": true, "n >= 0x3": true, "n < -1": false, "n = Unit.n": true,
		"big > 9223372036854775806": true, "x > 2": true, "x < infinity": true, "missing = missing": false,
		"ok": true, "not ok": false, "not (n = 4)": true, "nothing": false, "f' = 1 && c = '\\n'": true,
		`s = "a && (b"`: true, `s < "b"`: true, `bytes = "\x00\xff"`: true, `s = "a &&  (b"`: false,
		"colour = Red": true, "colour <> Blue": true, "opt = Some [1;2]": true, "opt = None": false,
		"n = 1 && n = 2 || ok": true, "n = 1 && (n = 2 || ok)": false, "(n = 3) && (ok)": true, "ok || unknown": true,
	} {
		if got, err := test(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}

func TestBadConditions(t *testing.T) {
	for text, want := range map[string]string{
		"": "compares", "n =": "compares", "(n = 3": "brackets", `s = "a`: "does not end", "m = 1": "unknown m",
		"Unit.m = 1": "unknown Unit.m", "n = Red": "cannot compare", "n": "cannot compare", "colour < Red": "compares numbers",
		strings.Repeat("(", 5000): "limited",
	} {
		if _, err := test(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %s", text, err, want)
		}
	}
}

func TestHitCounts(t *testing.T) {
	for text, want := range map[string]string{"3": "..x...", "== 3": "..x...", ">4": "....xx", "% 2": ".x.x.x", "!= 1": ".xxxxx", "% 0": "", "=> 2": "", "x": ""} {
		got := ""
		if holds, err := ParseHits(text); err == nil {
			for n := range uint64(6) {
				got += map[bool]string{true: "x", false: "."}[holds(n+1)]
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`n > 2 && s = "a\"b"`, "not (c = '\\'' || ok)", "opt = Some [1; 2]", "% 3", "c < '"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseHits(text)
		holds, err := test(text)
		if negated, negatedErr := test("not (" + text + ")"); err == nil && negatedErr == nil && negated == holds {
			t.Errorf("%q and its negation are both %v", text, holds)
		}
	})
}
