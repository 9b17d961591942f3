package command

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode"
)

// detectRuntime finds out which language's runtime p holds.
func detectRuntime(p *core.Process) (Runtime, error) {
	return decode.New(p)
}
