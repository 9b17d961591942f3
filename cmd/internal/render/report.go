package render

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/camlscope/camlscope/core"
)

// A Report is the result of a command. As JSON it goes through encoding/json.
type Report interface {
	// WriteText writes the report for a person. The page keeps any error.
	WriteText(p *Page)
}

// A Streamed report is too large or deep for encoding/json, and writes its own.
type Streamed interface {
	Report
	WriteJSON(p *Page)
}

// Text writes a report for a person.
func (p *Page) Text(report Report) error {
	report.WriteText(p)
	return p.Flush()
}

// JSON writes a report as JSON. The reasons why its target is partial, if any,
// go under the key "partial".
func (p *Page) JSON(report Report, partial []string) error {
	if len(partial) > 0 {
		reasons, _ := json.Marshal(partial) // strings always can be
		p.firstKey = `"partial":` + string(reasons) + ","
	}
	p.EscapeJSON()
	if streamed, ok := report.(Streamed); ok {
		streamed.WriteJSON(p)
	} else {
		encoder := json.NewEncoder(p)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		p.Fail(encoder.Encode(report))
	}
	return p.Flush()
}

// Share writes part as a percentage of whole, never rounded to all or nothing.
func Share(part, whole int64) string {
	percent := 100 * float64(part) / float64(max(whole, 1))
	switch {
	case 0 < part && percent < 1:
		return "<1%"
	case part < whole && percent > 99:
		return "99%"
	}
	return fmt.Sprintf("%.0f%%", percent)
}

// Showing says how to see the rest of a list that was cut.
func Showing(shown int, all int64) string {
	if int64(shown) == all {
		return ""
	}
	return fmt.Sprintf(" (%d shown; --limit 0 shows all)", shown)
}

// Join is [strings.Join] for numbers and addresses.
func Join[T int | core.Addr](list []T, separator string) string {
	texts := make([]string, len(list))
	for i, element := range list {
		texts[i] = fmt.Sprint(element)
	}
	return strings.Join(texts, separator)
}
