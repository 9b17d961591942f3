package chibi

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/lazy"
)

// A code is the Huffman code of one character of a short symbol, which is held in the word itself.
type code struct{ length, bits uint16 }

// readCodes takes the table of codes from the runtime's own data, where it starts
// with those of the first three control characters.
func (vm *vm) readCodes() map[code]byte {
	const characters = 128
	data, _, _ := vm.library.Section(".rodata")
	codes := map[code]byte{}
	start := bytes.Index(data, []byte("\x0c\x00\x00\x0c\x0f\x00\x00\x00\x0f\x00\x00\x40"))
	for c := 0; start >= 0 && c < characters && start+4*c+4 <= len(data); c++ {
		entry := data[start+4*c:]
		codes[code{uint16(entry[0]), binary.LittleEndian.Uint16(entry[2:])}] = byte(c)
	}
	return codes
}

func (w word) isShortSymbol() bool { return w&0xf == 6 }

// symbol returns the name of a symbol, or of the one that a macro has renamed.
func (vm *vm) symbol(w word) (string, bool) {
	const renamed, deepest = 3, 100
	for range deepest {
		closure, ok := vm.as(closureTag, w)
		if !ok {
			break
		}
		w = closure.field(renamed)
	}
	if o, ok := vm.as(symbolTag, w); ok {
		return string(vm.text(o)), true
	}
	if !w.isShortSymbol() {
		return "", false
	}
	var name []byte
	length := uint16(1)
	for rest := w >> 4; rest != 0; length++ {
		if length > 16 {
			return "", false
		}
		if c, ok := vm.codes()[code{length, uint16(rest & (1<<length - 1))}]; ok {
			name, rest, length = append(name, c), rest>>length, 0
		}
	}
	return string(name), true
}

// needsBars matches the names that would not read back as symbols.
var needsBars = lazy.Regexp(`^$|^\.$|^\d|^[-+]([\d.i]|(?i:nan))|[\x00-\x20\\|#"'(),;\[\]{}]`)

func writeSymbol(name string) string {
	if needsBars().MatchString(name) {
		name = "|" + strings.NewReplacer(`\`, `\\`, "|", `\|`).Replace(name) + "|"
	}
	return value.Safe(name)
}
