package value_test

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

func TestMain(m *testing.M) { fixture.SeededMain(m) }

func node(s *value.Syntax, values ...value.Value) value.Value {
	return value.Value{Kind: value.Block}.Indexed(s, len(values), func(i int) value.Child {
		return value.Child{Label: map[bool]string{true: fmt.Sprint("field", i)}[s.Fields], Value: values[i]}
	})
}

func numbers(n int) value.Value {
	return value.Value{}.Indexed(value.List, n, func(i int) value.Child { return value.Child{Value: value.Integer(int64(i))} })
}

func str(s string) value.Value {
	return value.Value{Kind: value.String, Literal: value.StringLiteral(len(s), func(n int) ([]byte, error) { return []byte(s[:n]), nil })}
}

func some(v value.Value) value.Value {
	return value.Value{Text: "Some", Loose: true}.With(value.Apply, value.Child{Value: v})
}

// tower is a value of width^depth leaves in no memory at all.
func tower(width, depth int) value.Value {
	if depth == 0 {
		return str("leaf")
	}
	return value.Value{Addr: core.Addr(depth)}.Indexed(value.Tuple, width, func(int) value.Child {
		return value.Child{Value: tower(width, depth-1)}
	})
}

func text(t rapid.TB, v value.Value, limits value.Limits, width int) string {
	var out strings.Builder
	if _, err := value.WriteText(context.Background(), &out, v, limits, width); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestText(t *testing.T) {
	one := value.Integer(1)
	for _, c := range []struct {
		value  value.Value
		limits value.Limits
		width  int
		want   string
	}{
		{value: some(some(value.Integer(-1))), want: "Some (Some (-1))"},
		{value: node(value.Tuple, some(one), value.Float(-2)), want: "(Some 1, -2.)"},
		{value: numbers(5), limits: value.Limits{Length: 2}, want: "[0; 1; ... 3 more]"},
		{value: node(value.Record, one, numbers(2)), limits: value.Limits{Length: 1}, want: "{field0 = 1; field1 = [0; ... 1 more]}"},
		{value: node(value.Tuple, one, one), limits: value.Limits{Length: 1}, want: "(1, 1)"},
		{value: numbers(2), limits: value.Limits{Length: 2}, want: "[0; 1]"},
		{value: node(value.Tuple, one, numbers(2)), limits: value.Limits{Depth: 1}, want: "(1, [...])"},
		{value: str("x" + strings.Repeat("é", 50)), limits: value.Limits{Length: 1}, want: `"x` + strings.Repeat("é", 39) + `"... (* 101 bytes *)`},
		{value: numbers(12), width: 20, want: "[0; 1; 2; 3; 4; 5;\n 6; 7; 8; 9; 10; 11]"},
		{value: node(value.Record, one, numbers(3), one), width: 30, want: "{field0 = 1;\n field1 = [0; 1; 2];\n field2 = 1}"},
		{value: node(value.Tuple, value.Char('\''), value.Char('"'), value.Char(200)), want: `('\'', '"', '\200')`},
		{value: value.Value{Text: "1", Reason: "not a *) string"}, want: "(* not a * ) string *) 1"},
	} {
		if got := text(t, c.value, c.limits, c.width); got != c.want {
			t.Errorf("got\n%s\nwant\n%s", got, c.want)
		}
	}
}

func drawValue(t *rapid.T, depth int) value.Value {
	if depth == 0 || rapid.IntRange(0, 3).Draw(t, "leaf") == 0 {
		return value.Integer(rapid.Int64Range(0, 9999).Draw(t, "n"))
	}
	children := make([]value.Value, rapid.IntRange(0, 6).Draw(t, "length"))
	for i := range children {
		children[i] = drawValue(t, depth-1)
	}
	return node(rapid.SampledFrom([]*value.Syntax{value.List, value.Tuple, value.Record}).Draw(t, "syntax"), children...)
}

func TestWrappingChangesOnlySpaces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v, width := drawValue(t, 3), rapid.IntRange(70, 120).Draw(t, "width")
		flat, wrapped := text(t, v, value.Limits{}, 0), text(t, v, value.Limits{}, width)
		if got := strings.Join(strings.Fields(wrapped), " "); got != flat {
			t.Fatalf("wrapped as\n%s\nbut flat is\n%s", wrapped, flat)
		}
		if len(flat) <= width && wrapped != flat {
			t.Fatalf("broke a line that fits:\n%s", wrapped)
		}
		for line := range strings.SplitSeq(wrapped, "\n") {
			if len(line) > width {
				t.Fatalf("a line is over %d columns:\n%s", width, wrapped)
			}
		}
	})
}

func TestScreenHoldsAnyValue(t *testing.T) {
	for _, v := range []value.Value{numbers(1 << 40), tower(2, 1000), tower(1000, 1000), str(strings.Repeat("\x00", 1<<20))} {
		var out strings.Builder
		outcome, err := value.WriteScreen(&out, v, 80)
		if lines := strings.Count(out.String(), "\n"); err != nil || !outcome.Cut || lines > 60 || out.Len() > 4000 {
			t.Errorf("%d lines, %d bytes, %+v, %v", lines, out.Len(), outcome, err)
		}
		if summary := value.Summary(v, 50); len(summary) > 50 {
			t.Errorf("summary of %d bytes: %s", len(summary), summary)
		}
	}
}

func TestDepthNeedsNoStack(t *testing.T) {
	const depth = 300_000
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	if got := text(t, tower(1, depth), value.Limits{}, 80); len(got) != 2*depth+len(`"leaf"`) {
		t.Errorf("%d bytes of text", len(got))
	}
	if _, err := value.WriteJSON(t.Context(), io.Discard, tower(1, depth), value.Limits{}); err != nil {
		t.Error(err)
	}
}

func TestJSON(t *testing.T) {
	var knot value.Value
	knot = value.Value{Kind: value.Block, Addr: 0x10, Size: 4, HasHeader: true}.Indexed(value.Tuple, 4, func(i int) value.Child {
		return value.Child{Value: []value.Value{knot, str("\x00"), value.Bad(8, "unmapped"), knot}[i]}
	})
	var out strings.Builder
	if _, err := value.WriteJSON(t.Context(), &out, knot, value.Limits{Length: 3}); err != nil {
		t.Fatal(err)
	}
	const want = `{"kind":"block","addr":"0x10","tag":0,"size":4,"fields":[` +
		`{"kind":"cycle","text":"\u003ccycle 0x10\u003e","addr":"0x10"},{"kind":"string","text":"\"\\000\""},` +
		`{"kind":"invalid","text":"\u003cinvalid 0x8: unmapped\u003e","addr":"0x8","reason":"unmapped"}],"truncated":true}`
	if out.String() != want || !json.Valid([]byte(want)) {
		t.Errorf("got  %s\nwant %s", &out, want)
	}
}

func TestDOTKeepsTextAsText(t *testing.T) {
	shared := str(`"]; n0 -> n0 {a|<b>} &lt; \N`)
	shared.Addr = 0x20
	var out strings.Builder
	if _, err := value.WriteDOT(t.Context(), &out, node(value.Tuple, shared, shared), value.Limits{}); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "value.dot")
	if err := os.WriteFile(file, []byte(out.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	svg := fixture.Run(t, "", fixture.Need(t, "dot"), "-Tsvg", file)
	nodes, edges := strings.Count(svg, `class="node"`), strings.Count(svg, `class="edge"`)
	if literal, _ := shared.Literal(0); nodes != 2 || edges != 2 || !strings.Contains(html.UnescapeString(svg), literal) {
		t.Errorf("Graphviz drew %d nodes and %d edges:\n%s", nodes, edges, svg)
	}
}

func TestNothingReachesATerminalRaw(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + "\u009b\u202e"
		for _, shown := range []string{value.Safe(s), value.Quote([]byte(s))} {
			if strings.ContainsFunc(shown, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) || r == unicode.ReplacementChar }) {
				t.Fatalf("%q is shown as %q", s, shown)
			}
		}
	})
}

func TestUnits(t *testing.T) {
	got := []string{value.Bytes(999), value.Bytes(1500), value.Bytes(999_999), value.Bytes(-2e9), value.Count(-123_456), value.Plural(1000, "block")}
	if want := "999 B|1.5 kB|1.0 MB|-2.0 GB|-123,456|1,000 blocks"; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
