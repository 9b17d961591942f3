package heap

// Headers describes the commonest blocks by the word before them, which spares a call of
// [Runtime.Scan] for each. That word's low ten bits index the table, and the others count
// the block's words. Its [Block.Shape] is the low byte, and then that count up to 255.
// Static, empty and overlong blocks are always scanned.
type Headers [1 << headerBits]Contents

const headerBits = 10

// Contents says what the words of a block are.
type Contents uint8

// The kinds of contents.
const (
	AskScan   Contents = iota
	AllFields          // every word is one of its [Block.Fields]
	NoFields
)

// noHeaders is the table of a runtime that has none.
var noHeaders Headers

// plain returns the header and the words of the block at index i, if the table describes it.
func (r *region) plain(i int) (block []uint64, c Contents) {
	if i == 0 {
		return nil, AskScan
	}
	block = r.words[i-1:]
	size := block[0] >> headerBits
	if size-1 >= uint64(len(block)-1) {
		return nil, AskScan
	}
	return block[:size+1], r.headers[block[0]%(1<<headerBits)]
}

func shapeOf(header uint64) uint16 { return uint16(header<<8 | min(header>>headerBits, 255)) }

func fieldsOf(block []uint64, c Contents) []uint64 {
	if c == NoFields {
		block = block[:1]
	}
	return block[1:len(block):len(block)]
}
