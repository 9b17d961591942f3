package typing

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/closures"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// An object starts with its array of methods and a number. The slots of its instance
// variables are given out when its class is built, and only the class's table in
// CamlinternalOO records them. These are the fields of that table.
const (
	tableMethods   = 1
	tableVariables = 6
	tableSize      = 8
)

// InstanceVariables returns the fields of an object by their index, or nil.
func (t *Typing) InstanceVariables(methods repr.Word) []types.Field {
	if c := t.classes[uint64(methods)]; c != nil {
		return c.Fields
	}
	return nil
}

// noteObject puts an object aside until the classes are known.
func (s *solver) noteObject(word *uint32, b *heap.Block) {
	switch _, isConstructor := s.Reader.ExtensionName(repr.Word(b.Addr)); {
	case isConstructor && *word == 0:
		s.push(uint64(b.Addr), s.close(s.Scope.Env().Builtin("extension_constructor").Apply(), nil))
	case !isConstructor && header(b).Wosize() >= 2 && *word&waiting == 0:
		*word |= waiting
		s.objects = append(s.objects, b.Addr)
	}
}

// typeObjects types the instance variables of all objects, and names the untyped ones after their class.
func (s *solver) typeObjects() {
	var b heap.Block
	s.classes = map[uint64]*closures.Class{}
	for _, a := range s.objects {
		s.analysis.Scan(&b, a)
		s.classes[first(&b)] = nil
	}
	tables, frames := s.findTables(), map[*closures.Class]*scheme{}
	for _, a := range s.objects {
		s.analysis.Scan(&b, a)
		values := contents(&b)
		class := s.classes[values[0]]
		if class == nil {
			class = s.Closures.Class(repr.Block{Addr: a, Header: header(&b)}, s.variableNames(tables[values[0]]))
			parts := types.Of(class.Fields)
			if len(parts) > 0 && len(linking(class.Self, parts)) > 0 {
				parts[0] = class.Self // the type that a referrer has for the object tells the class's parameters
			}
			s.classes[values[0]], frames[class] = class, newScheme(nil, parts, nil, linking(nil, parts))
		}
		if i, _ := s.analysis.Index(a); s.blocks[i]&idMask == 0 && class.Type != nil {
			s.set(&s.blocks[i], s.close(class.Type, nil), private)
		}
		s.addFrame(frames[class], append([]uint64{uint64(a)}, values[1:]...))
	}
}

// findTables returns the map of instance variables for each array of methods that an object has.
func (s *solver) findTables() map[uint64]uint64 {
	tables := map[uint64]uint64{}
	if len(s.objects) == 0 {
		return tables
	}
	mayBeTable := make([]bool, len(s.types))
	for n, e := range s.types {
		mayBeTable[n] = n == 0 || e.typ.Decl != nil && e.typ.Decl.Name == "CamlinternalOO.table"
	}
	var b heap.Block
	for i, a := range s.analysis.Addresses() {
		if !mayBeTable[s.blocks[i]&idMask] || !s.analysis.Scan(&b, a) || b.Size == 0 || header(&b).Tag() != 0 || header(&b).Wosize() != tableSize {
			continue
		}
		if _, wanted := s.classes[contents(&b)[tableMethods]]; wanted && repr.Word(first(&b)).IsInt() {
			tables[contents(&b)[tableMethods]] = contents(&b)[tableVariables]
		}
	}
	return tables
}

// variableNames reads a Map from names to slots. The result is nil if there is no table.
func (s *solver) variableNames(root uint64) map[int]string {
	const left, key, data, right, nodeSize = 0, 1, 2, 3, 5
	const mostNodes, longestName = 10_000, 4096
	if root == 0 {
		return nil
	}
	names := map[int]string{}
	var b heap.Block
	for todo, n := []uint64{root}, 0; len(todo) > 0 && n < mostNodes; todo, n = todo[1:], n+1 {
		if s.analysis.Scan(&b, core.Addr(todo[0])) && b.Size > 0 && header(&b).Wosize() == nodeSize {
			node := contents(&b)
			name, _ := s.Reader.String(repr.Word(node[key]), longestName) // a damaged one names nothing
			names[int(repr.Word(node[data]).Int())] = string(name)
			todo = append(todo, node[left], node[right])
		}
	}
	return names
}
