package cmi

import (
	"iter"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
)

// The typed tree of expressions changes with every release, so it is searched by
// shape rather than parsed. Patterns and expressions are records alike, with these fields.
const (
	nodeDesc = 0
	nodeLoc  = 1
	nodeType = 3
	nodeSize = 6
)

func isLocation(v marshal.Value) bool {
	_, named := v.Field(0).Field(0).Bytes()
	return v.Size() == 3 && v.Field(0).Size() == 4 && named
}

func isNode(v marshal.Value) bool {
	return v.Size() == nodeSize && v.Tag() == 0 && isLocation(v.Field(nodeLoc))
}

// blocks yields each block of a typed tree once, parents first and in source order.
// It leaves out the types and environments of patterns and expressions.
func blocks(root marshal.Value) iter.Seq[marshal.Value] {
	return func(yield func(marshal.Value) bool) {
		seen := map[marshal.Value]bool{}
		for todo := []marshal.Value{root}; len(todo) > 0; {
			v := todo[len(todo)-1]
			todo = todo[:len(todo)-1]
			if !v.IsBlock() || isLocation(v) || seen[v] {
				continue
			}
			seen[v] = true
			if !yield(v) {
				return
			}
			if isNode(v) {
				todo = append(todo, v.Field(nodeDesc))
				continue
			}
			for i := v.Size() - 1; i >= 0; i-- {
				todo = append(todo, v.Field(i))
			}
		}
	}
}

// callsMethods reports whether a structure has a Texp_send of a public method.
func callsMethods(structure marshal.Value) bool {
	const earliestSendTag = 18
	for v := range blocks(structure.Field(0)) {
		desc := v.Field(nodeDesc)
		if !isNode(v) || desc.Tag() < earliestSendTag || !isNode(desc.Field(0)) {
			continue
		}
		if _, named := desc.Field(1).Field(0).Bytes(); named && desc.Field(1).Size() == 1 {
			return true
		}
	}
	return false
}
