package command

import (
	"errors"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/tinyactor"
)

// detectRuntime finds out which language's runtime p holds. OCaml goes first:
// looking for tinyactor can mean reading all of memory.
func detectRuntime(p *core.Process) (Runtime, error) {
	target, noOCaml := decode.New(p)
	if !errors.Is(noOCaml, decode.ErrNoRuntime) {
		return target, noOCaml
	}
	vm, err := tinyactor.New(p)
	if errors.Is(err, tinyactor.ErrNoVM) {
		return nil, noOCaml
	}
	return vm, err
}
