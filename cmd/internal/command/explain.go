package command

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/decode/value"
)

type explainer interface {
	Explain(expr string, o value.Options, limit int) (value.Picture, error)
}

func explainCommand() *Command {
	return &Command{
		Name:    "explain",
		Args:    "TARGET EXPR",
		Summary: "Draw one block, word by word",
		Help: `Draw one block as it lies in memory: the bits of its header, each word, a
string's padding, and the region that holds it. For an address that is no
value, say what lies there instead. EXPR is as for print.`,
		Examples:  []string{"explain core Server.banner", "explain core 0x7f3a10 --limit 0"},
		Completes: completeExpression,
		Flags: func(flags *pflag.FlagSet) Action {
			limit := countFlag(flags, "limit", 24, "show at most `N` words; 0 means all")
			return func(_ context.Context, s *Session, args []string) (Report, error) {
				runtime, err := runtimeAs[explainer](s, "explain")
				if err != nil {
					return nil, err
				}
				picture, err := runtime.Explain(args[0], s.valueOptions(), *limit)
				return explainReport(picture), err
			}
		},
	}
}

type explainReport value.Picture

func (r explainReport) WriteText(p *Page) {
	if r.Addr != 0 {
		p.Printf("%s: ", bold(r.Addr.String()))
	}
	p.Printf("%s\n", r.Summary)
	if r.Region != "" {
		p.Printf("where: %s\n", r.Region)
	}
	if len(r.Bits) > 0 {
		p.Printf("\n")
		drawBits(p, r.Bits)
	}
	var rows [][]string
	for i, cell := range r.Words {
		if r.Omitted > 0 && i == len(r.Words)-1 {
			rows = append(rows, []string{"", "...", "", value.Plural(r.Omitted, "more word") + "; --limit 0 shows all"})
		}
		addr := ""
		if cell.Addr != 0 {
			addr = cell.Addr.String()
		}
		rows = append(rows, []string{addr, cell.Word, cell.Role, cell.Meaning})
	}
	if rows != nil {
		p.Printf("\n")
		p.Table("llll", nil, rows)
	}
}

// drawBits draws a word as a row of boxes, with the bit numbers above.
func drawBits(p *Page, fields []value.BitField) {
	var numbers, boxes, rule strings.Builder
	for _, f := range fields {
		text := " " + value.Safe(f.Name+" "+f.Meaning) + " "
		width, high, low := columns(text), fmt.Sprint(f.High), fmt.Sprint(f.Low)
		if f.High == f.Low {
			high = ""
		}
		fmt.Fprintf(&numbers, " %s%*s", high, width-len(high), low)
		boxes.WriteString("|" + text)
		rule.WriteString("+" + strings.Repeat("-", width))
	}
	p.Printf("%s\n%s+\n%s|\n%[2]s+\n", dim(numbers.String()), rule.String(), boxes.String())
}
