package view

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

func (d *Decoder) custom(b repr.Block) value.Value {
	c, err := d.Custom(b)
	if err != nil {
		return value.Bad(b.Addr, err.Error())
	}
	v, err := d.payload(c)
	if err != nil {
		return value.Bad(b.Addr, err.Error())
	}
	v.Name = c.ID
	return v
}

func (d *Decoder) payload(c repr.Custom) (value.Value, error) {
	if d.CustomPayload != nil {
		if v, ok := d.CustomPayload(c); ok {
			return leaf(value.Custom, c.Block, v), nil
		}
	}
	if c.IsBigarray() {
		return d.bigarray(c)
	}
	switch c.ID {
	case repr.Int32ID:
		w, err := d.Field(c.Block, 1)
		return leaf(value.Custom, c.Block, suffixed(int64(int32(w)), "l")), err
	case repr.Int64ID:
		w, err := d.Field(c.Block, 1)
		return leaf(value.Custom, c.Block, suffixed(int64(w), "L")), err
	case repr.NativeintID:
		w, err := d.Field(c.Block, 1)
		return leaf(value.Custom, c.Block, suffixed(int64(w), "n")), err
	case repr.ChannelID:
		return d.channel(c)
	case repr.MutexID:
		return d.mutex(c)
	case repr.ZarithID:
		return d.zarith(c)
	}
	text := "custom " + value.Quote([]byte(c.ID))
	if s, ok := d.SymbolAt(c.Finaliser); ok && s.Addr == c.Finaliser {
		text += ", finaliser " + core.Demangle(s.Name)
	} else if c.Finaliser != 0 {
		text += ", finaliser " + d.cPointer(c.Finaliser)
	}
	return opaque(value.Custom, c.Block, text), nil
}

func suffixed(n int64, suffix string) value.Value {
	v := value.Integer(n)
	v.Text += suffix
	return v
}

func (d *Decoder) channel(c repr.Custom) (value.Value, error) {
	ch, err := d.Channel(c)
	text := fmt.Sprintf("in_channel, fd %d", ch.FD)
	switch {
	case ch.FD < 0:
		text = "channel, closed" // closing hides the direction
	case ch.Output:
		text = fmt.Sprintf("out_channel, fd %d", ch.FD)
	}
	if ch.Name != "" {
		text += ", " + value.Quote([]byte(ch.Name))
	}
	return opaque(value.Custom, c.Block, text), err
}

func (d *Decoder) mutex(c repr.Custom) (value.Value, error) {
	const ownerOffset = 8 // of __owner in glibc's pthread_mutex_t
	pointer, err := d.Field(c.Block, 1)
	if err != nil {
		return value.Value{}, err
	}
	mutex, err := d.Bytes(pointer.Addr(), ownerOffset+4)
	if err != nil {
		return value.Value{}, fmt.Errorf("a mutex: %w", err)
	}
	text := "mutex, unlocked"
	if owner := binary.LittleEndian.Uint32(mutex[ownerOffset:]); owner != 0 {
		text = fmt.Sprintf("mutex, locked by thread %d", owner)
	}
	return opaque(value.Custom, c.Block, text), nil
}

// zarith reads a sign and a count of limbs, and then the limbs, lowest first.
func (d *Decoder) zarith(c repr.Custom) (value.Value, error) {
	const signBit = 1 << 63
	head, err := d.Field(c.Block, 1)
	if err != nil {
		return value.Value{}, err
	}
	limbs := int(head &^ signBit)
	if limbs > c.Wosize()-2 {
		return value.Value{}, fmt.Errorf("a Zarith integer of %d limbs in %d words", limbs, c.Wosize())
	}
	magnitude, err := d.Bytes(c.FieldAddr(2), limbs*repr.WordSize)
	magnitude = slices.Clone(magnitude)
	slices.Reverse(magnitude)
	n := new(big.Int).SetBytes(magnitude)
	if head&signBit != 0 {
		n.Neg(n)
	}
	return leaf(value.Custom, c.Block, value.BigInteger(n)), err
}
