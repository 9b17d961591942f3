package decode

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/argflow"
	"github.com/camlscope/camlscope/decode/internal/repr"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/types"
)

// Native code takes at most 126 arguments, and then the closure.
const maxArguments, maxCaptured = 127, 1000

// A signature is what a function takes and returns.
type signature struct {
	arity int           // of its static closure: negative if tupled, 0 if it has none
	least int           // how many arguments its code shows that it has
	flow  *argflow.Flow // nil except on amd64

	// From the .cmt file.
	params, tupled, free []binding
	result               *types.Type
}

func (t *Target) signatureOf(fn *function) *signature {
	if fn.signature == nil {
		fn.signature = &signature{arity: t.staticArity(fn), least: 1}
		if name, _ := repr.Demangle(fn.Name); strings.HasSuffix(name, ".entry") && strings.HasSuffix(fn.Name, "entry") {
			fn.signature.least = 0 // a unit's top level
		}
		if t.proc.Arch() == core.AMD64 {
			fn.signature.flow = t.follows(fn)
			fn.signature.least = max(fn.signature.least, fn.signature.flow.Used)
		}
	}
	return fn.signature
}

// follows analyses where fn keeps its arguments.
func (t *Target) follows(fn *function) *argflow.Flow {
	return argflow.Analyse(argflow.Function{
		Entry: fn.Addr, Code: t.code(fn.Symbol), Args: t.rt.ArgumentPlaces(maxArguments), Call: t.rt.Callee,
		// A call has a place in the source; the jump that closes a loop has none.
		IsTailCall: func(pc core.Addr) bool {
			return slices.ContainsFunc(fn.lines, func(l stack.Frame) bool { return l.PC == pc })
		},
		Int32: func(a core.Addr) (int32, bool) {
			n, err := t.proc.Uint32(a)
			return int32(n), err == nil
		},
	})
}

// staticArity looks for the closure that the compiler lays out for a function that captures nothing.
func (t *Target) staticArity(fn *function) int {
	section, start, _ := fn.Module.Section(".data")
	data, _ := t.proc.Bytes(start, len(section)) // as relocated
	pointer := binary.LittleEndian.AppendUint64(nil, uint64(fn.Addr))
	for at := 0; ; at++ {
		i := bytes.Index(data[at:], pointer)
		if i < 0 {
			return 0
		}
		at += i
		for _, field := range []int{0, 2} { // field 0 has the code of a unary function, and else a stub
			if c, ok := t.closureOf(fn, start.Add(int64(at-field*repr.WordSize))); ok {
				return c.Arity
			}
		}
	}
}

// bind names the arguments of a call. The source's names are used only if they
// agree with the arity of the compiled function, or if that is 0, for unknown.
func (s *signature) bind(arity int, words map[int]repr.Word) []binding {
	var args []binding
	switch {
	case arity < 0 && len(s.tupled) == -arity:
		args = slices.Clone(s.tupled)
	case arity > 0 && len(s.params) >= arity:
		args = slices.Clone(s.params[:arity])
	case arity == 0 && len(s.tupled) > 0:
		args = slices.Clone(s.tupled)
	case arity == 0 && len(s.params) > 0:
		args = slices.Clone(s.params)
	case arity == 0:
		args = make([]binding, s.least)
	default:
		args = make([]binding, max(arity, -arity))
	}
	for i := range args {
		if args[i].name == "" {
			args[i].name = fmt.Sprintf("arg%d", i+1)
		}
		args[i].word, args[i].held = words[i]
	}
	return args
}
