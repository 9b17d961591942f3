package render

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

type named struct{ Name string }

func (named) WriteText(*Page) {}

func TestJSONCannotDriveATerminal(t *testing.T) {
	// Long enough that buffers end within characters.
	want := named{strings.Repeat("é\u009b2J\x7f\u202e\U000e0001🐫", 3000)}
	var out bytes.Buffer
	if err := NewPage(t.Context(), &out, &out).JSON(want, nil); err != nil {
		t.Fatal(err)
	}
	if strings.ContainsAny(out.String(), "\u009b\x7f\u202e\U000e0001") || strings.Count(out.String(), "🐫") != 3000 {
		t.Errorf("got %.80q", out.String())
	}
	var got named
	if err := json.Unmarshal(out.Bytes(), &got); err != nil || got != want {
		t.Errorf("it reads back as %.40q, %v", got.Name, err)
	}
}
