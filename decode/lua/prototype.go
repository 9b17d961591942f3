package lua

import (
	"fmt"
	"path"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
)

// A prototype is a compiled function.
type prototype struct {
	*vm
	object
}

// An array is one of a prototype's arrays: which of its 32-bit fields has the
// length, which word has the address, and the size of an element.
type array struct{ length, address, size int }

var (
	upvalueInfo   = array{4, 10, 16}
	constants     = array{5, 7, slotSize}
	code          = array{6, 8, 4}
	lineDeltas    = array{7, 11, 1}
	nested        = array{8, 9, 8}
	localInfo     = array{9, 13, 16}
	absoluteLines = array{10, 12, 8}

	prototypeArrays = []array{upvalueInfo, constants, code, lineDeltas, nested, localInfo, absoluteLines}
)

const (
	prototypeFirstLine = 11 // among the 32-bit fields
	prototypeSource    = 14
)

func (o object) int32At(i int) int { return int(int32(o.words[i/2] >> (32 * (i % 2)))) }

func (vm *vm) prototypeOf(closure object) (prototype, bool) {
	if closure.tag != luaClosureTag {
		return prototype{}, false
	}
	o, ok := vm.as(prototypeTag, closure.words[closureCode])
	return prototype{vm, o}, ok
}

// elements returns an array whose elements are whole words, or nil if it cannot be read.
func (p prototype) elements(a array) []uint64 {
	return p.read(p.words[a.address], p.int32At(a.length)*a.size/8)
}

func (p prototype) bytes(a array) []byte {
	data, _ := p.proc.Bytes(core.Addr(p.words[a.address]), max(p.int32At(a.length), 0)*a.size) // none, if it cannot be read
	return data
}

func (p prototype) parameters() (n int, varargs bool) { return p.count(), uint8(p.words[1]>>24) != 0 }

// file names the chunk, as Lua's messages do.
func (p prototype) file() string {
	const longest = 40
	source := string(p.text(p.words[prototypeSource]))
	switch line, _, _ := strings.Cut(source, "\n"); {
	case source == "":
		return "?"
	case source[0] == '@' || source[0] == '=':
		return value.Safe(source[1:])
	case line == source && len(line) <= longest:
		return value.Safe(`[string "` + line + `"]`)
	default:
		return value.Safe(`[string "` + line[:min(len(line), longest)] + `..."]`)
	}
}

// position returns where the function is defined.
func (p prototype) position() string { return p.atLine(p.int32At(prototypeFirstLine)) }

func (p prototype) atLine(line int) string {
	file := p.file()
	if !strings.HasPrefix(file, "[") {
		file = path.Base(file)
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// line returns the line of an instruction, or 0 in a stripped chunk. Lines are
// differences, with an absolute one now and then.
func (p prototype) line(pc int) int {
	deltas := p.bytes(lineDeltas)
	if pc >= len(deltas) {
		return 0
	}
	from, line := -1, p.int32At(prototypeFirstLine)
	for _, w := range p.elements(absoluteLines) {
		if at := int(uint32(w)); at <= pc {
			from, line = at, int(int32(w>>32))
		}
	}
	for _, delta := range deltas[from+1 : max(pc, from)+1] {
		line += int(int8(delta))
	}
	return line
}

// locals returns the names of the variables in scope at an instruction, by register.
func (p prototype) locals(pc int) (names []string) {
	for info := p.elements(localInfo); len(info) > 0; info = info[2:] {
		if int(int32(info[1])) <= pc && pc < int(int32(info[1]>>32)) {
			names = append(names, value.Safe(string(p.text(info[0]))))
		}
	}
	return names
}

// upvalueName returns "" in a stripped chunk.
func (p prototype) upvalueName(i int) string {
	if info := p.elements(upvalueInfo); 2*i < len(info) {
		return value.Safe(string(p.text(info[2*i])))
	}
	return ""
}

func (p prototype) constantName(i int) string {
	if k := p.elements(constants); 2*i < len(k) {
		return value.Safe(string(p.text(slotAt(k, 2*i).pointer())))
	}
	return ""
}
