package web

import (
	"net/http"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/command/inspect"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// A picture is what explain draws, with links.
type picture struct {
	Heading document         `json:"heading"`
	Bits    []value.BitField `json:"bits,omitempty"`
	Words   []word           `json:"words,omitempty"`
	Omitted int              `json:"omitted,omitempty"`
}

type word struct {
	value.Cell
	Link string `json:"link,omitempty"`
}

// words serves the block that "expr" gives, with at most "limit" of its words.
func (s *server) words(r *http.Request) (picture, error) {
	const listed = 24
	limit, err := parameter(r, "limit", listed)
	if err != nil {
		return picture{}, err
	}
	runtime, err := cli.As[lang.Explainer](s.target.session, "explain")
	if err != nil {
		return picture{}, err
	}
	drawn, err := runtime.Explain(r.URL.Query().Get("expr"), s.target.session.ValueOptions(), limit)
	if err != nil {
		return picture{}, err
	}
	p := picture{Bits: drawn.Bits, Omitted: drawn.Omitted}
	for _, cell := range drawn.Words {
		cell.Role, cell.Meaning = value.Safe(cell.Role), value.Safe(cell.Meaning)
		w := word{Cell: cell}
		if s.target.readable(cell.Target) {
			w.Link = render.ValueLink(cell.Target.String()).URL()
		}
		p.Words = append(p.Words, w)
	}
	p.Heading, err = s.target.document(s.ctx, inspect.PictureHeading(drawn), nil, halfWidth)
	return p, err
}
