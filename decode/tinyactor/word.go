package tinyactor

import (
	"encoding/binary"

	"github.com/camlscope/camlscope/core"
)

// A word is a value: a tag in its top 16 bits and a payload, or else a double.
type word uint64

type tag uint16

const (
	intTag tag = 0xFF00 + iota
	nilTag
	trueTag
	falseTag
	symbolTag
	pairTag
	pidTag
	closureTag
	stringTag
	bytesTag
	functionTag // a function without captures, by its id

	firstLaterTag tag = 0xFFF1 // where layout C's begin
)

const payloadBits = 48

func box(t tag, payload uint64) word { return word(t)<<payloadBits | word(payload&(1<<payloadBits-1)) }

func wordAt(b []byte, i int) word { return word(binary.LittleEndian.Uint64(b[8*i:])) }

func (w word) tag() tag        { return tag(w >> payloadBits) }
func (w word) addr() core.Addr { return core.Addr(w & (1<<payloadBits - 1)) }
func (w word) int() int64      { return int64(w) << (64 - payloadBits) >> (64 - payloadBits) }
func (w word) isTagged() bool  { return w.tag() >= intTag && w.tag() <= functionTag }

func (w word) isPointer() bool {
	t := w.tag()
	return t == pairTag || t >= closureTag && t <= bytesTag
}

func (t tag) String() string {
	if t < intTag || t > functionTag {
		return "float"
	}
	return [...]string{"int", "nil", "true", "false", "symbol", "pair", "pid", "closure", "string", "bytes", "function"}[t-intTag]
}
