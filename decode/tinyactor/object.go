package tinyactor

import (
	"errors"
	"fmt"

	"github.com/camlscope/camlscope/core"
)

// An object starts with a byte for its type and one for its flags.
const (
	forwardedFlag = 1

	lengthField   intField     = 4 // of a string or bytes
	entryField    intField     = 4 // a closure's function id
	capturesField intField     = 8
	forwardField  pointerField = 2
)

// An object is a pair, a closure, a string or bytes, which lies wholly inside its area.
type object struct {
	addr core.Addr
	tag  tag    // that of a pointer to it
	data []byte // padding included
}

var errForwarded = errors.New("a collection has moved the object there")

// objectAt reads the object at addr, which lies in ar.
func (ar *area) objectAt(addr core.Addr) (object, error) {
	offset := uint64(addr - ar.start)
	if addr%8 != 0 || offset+8 > uint64(len(ar.data)) {
		return object{}, errors.New("no object can start there")
	}
	b := ar.data[offset:]
	if b[0] < 1 || b[0] > 4 || b[1] > forwardedFlag {
		return object{}, fmt.Errorf("no object has the type %d and the flags %d", b[0], b[1])
	}
	o := object{addr: addr, tag: [...]tag{pairTag, closureTag, stringTag, bytesTag}[b[0]-1]}
	if b[1] == forwardedFlag {
		return o, errForwarded
	}
	size, count := int64(24), int64(0)
	switch {
	case o.tag == closureTag && len(b) >= 16:
		count = int64(capturesField.in(b))
		size = 16 + 8*count
	case o.tag == stringTag:
		count = int64(lengthField.in(b))
		size = 9 + count
	case o.tag == bytesTag:
		count = int64(lengthField.in(b))
		size = max(8+count, ar.smallest)
	}
	size = (size + 7) &^ 7
	if count < 0 || size > int64(len(b)) {
		return object{}, fmt.Errorf("a %v of length %d does not fit in %v", o.tag, count, ar)
	}
	o.data = b[:size]
	return o, nil
}

// follow reads the object in ar that w points to.
func (ar *area) follow(w word) (object, error) {
	o, err := ar.objectAt(w.addr())
	if err == nil && o.tag != w.tag() {
		return object{}, fmt.Errorf("a pointer to a %v leads to a %v", w.tag(), o.tag)
	}
	return o, err
}

// forwarding returns where the forwarded object at addr has gone.
func (ar *area) forwarding(addr core.Addr) core.Addr {
	if b := ar.data[addr-ar.start:]; len(b) >= int(forwardField)+8 {
		return forwardField.in(b)
	}
	return 0
}

// objects yields the objects of ar in order. It ends at the first that cannot be read.
func (ar *area) objects(yield func(object, error) bool) {
	for addr := ar.start; ar.holds(addr); {
		o, err := ar.objectAt(addr)
		o.addr = addr
		if !yield(o, err) || err != nil {
			return
		}
		addr = addr.Add(o.size())
	}
}

func (o object) size() int64 { return int64(len(o.data)) }
func (o object) word() word  { return box(o.tag, uint64(o.addr)) }

// firstField is the index of the first word of o that holds a value.
func (o object) firstField() int {
	switch o.tag {
	case pairTag:
		return 1
	case closureTag:
		return 2
	default:
		return len(o.data) / 8
	}
}

func (o object) fields() int               { return len(o.data)/8 - o.firstField() }
func (o object) field(i int) word          { return wordAt(o.data, o.firstField()+i) }
func (o object) fieldAddr(i int) core.Addr { return o.addr.Add(8 * int64(o.firstField()+i)) }

// step returns what leads to field i in an expression.
func (o object) step(i int) string {
	if o.tag == pairTag {
		return [...]string{".car", ".cdr"}[i]
	}
	return fmt.Sprintf(".(%d)", i)
}

// function returns the id of a closure's function.
func (o object) function() int64 { return int64(entryField.in(o.data)) }

func (o object) isText() bool { return o.tag == stringTag || o.tag == bytesTag }

// text returns the contents of a string or bytes.
func (o object) text() []byte { return o.data[8:][:lengthField.in(o.data)] }
