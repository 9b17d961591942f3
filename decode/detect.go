package decode

import (
	"github.com/camlscope/camlscope/decode/chibi"
	"github.com/camlscope/camlscope/decode/cora"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/lua"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/tinyactor"
)

// Detectors returns those of all the runtimes that are known, for [lang.Detect].
// OCaml's comes first, so a process that has several is OCaml's before it is another's.
func Detectors() []lang.Detector {
	return []lang.Detector{ocaml.Detector(), lua.Detector(), chibi.Detector(), cora.Detector(), tinyactor.Detector()}
}
