package cstruct

import (
	"encoding/binary"
	"fmt"
	"math/big"
)

// A View decodes and encodes the members of a type in a slice of bytes, which
// need not be aligned. Members are named by paths, as for [Type.Offset].
type View struct {
	t     *Type
	data  []byte
	order binary.ByteOrder
}

// View returns a view of data, whose first byte is the first of t. A member
// that lies past the end of data is an error when it is used.
func (t *Type) View(data []byte, order binary.ByteOrder) View { return View{t, data, order} }

// locate finds a member and its bytes. A flexible array takes all that remain.
func (v View) locate(path string) (Field, []byte, error) {
	f, err := v.t.find(path)
	if err != nil {
		return f, nil, err
	}
	end := f.Offset + f.span()
	if f.Offset < 0 || end > int64(len(v.data)) {
		return f, nil, fmt.Errorf("%s of %s ends at byte %d, but there are only %d", path, v.t.Name, end, len(v.data))
	}
	if f.Type.flexible() {
		end = int64(len(v.data))
	}
	return f, v.data[f.Offset:end:end], nil
}

// Bytes returns the bytes of any member. They are part of the view's data, so
// copying into them sets the member.
func (v View) Bytes(path string) ([]byte, error) {
	_, bytes, err := v.locate(path)
	return bytes, err
}

// scalar finds a float or, failing that flag, an integer or a pointer.
func (v View) scalar(path string, float bool) (*Type, cell, error) {
	f, bytes, err := v.locate(path)
	switch {
	case err != nil:
	case float && f.Type.Kind != Float:
		err = fmt.Errorf("%s is %s, not a float", path, f.Type.Name)
	case !float && !f.Type.isInteger() && f.Type.Kind != Pointer:
		err = fmt.Errorf("%s is %s, not an integer", path, f.Type.Name)
	default:
		return f.Type, cellOf(f, bytes, v.order), nil
	}
	return nil, cell{}, err
}

// integer decodes an integer, which must be one that fits accepts.
func (v View) integer(path string, fits func(*big.Int) bool) (*big.Int, error) {
	t, c, err := v.scalar(path, false)
	if err != nil {
		return new(big.Int), err
	}
	n := c.integer(t.Kind == Int)
	if !fits(n) {
		return new(big.Int), fmt.Errorf("%s is %v, which is out of range", path, n)
	}
	return n, nil
}

// Int decodes an integer, a bit-field, an enumeration, a bool or a pointer.
func (v View) Int(path string) (int64, error) {
	n, err := v.integer(path, (*big.Int).IsInt64)
	return n.Int64(), err
}

// Uint is like Int, for a value that is not negative.
func (v View) Uint(path string) (uint64, error) {
	n, err := v.integer(path, (*big.Int).IsUint64)
	return n.Uint64(), err
}

// Float decodes a float of any width, rounding one that is wider than a float64.
func (v View) Float(path string) (float64, error) {
	t, c, err := v.scalar(path, true)
	if err != nil {
		return 0, err
	}
	return t.floatFormat().decode(c.integer(false)), nil
}

// SetInt encodes what Int decodes. A value that does not fit is an error.
func (v View) SetInt(path string, n int64) error { return v.setInteger(path, big.NewInt(n)) }

// SetUint encodes what Uint decodes. A value that does not fit is an error.
func (v View) SetUint(path string, n uint64) error {
	return v.setInteger(path, new(big.Int).SetUint64(n))
}

func (v View) setInteger(path string, n *big.Int) error {
	t, c, err := v.scalar(path, false)
	if err != nil {
		return err
	}
	trial := c
	trial.bytes = make([]byte, len(c.bytes))
	trial.store(n)
	if trial.integer(t.Kind == Int).Cmp(n) != 0 || t.Kind == Bool && n.BitLen() > 1 {
		return fmt.Errorf("%v does not fit in %s, %d bits of %s", n, path, c.width, t.Name)
	}
	c.store(n)
	return nil
}

// SetFloat encodes the float of the member's width that is nearest to x.
func (v View) SetFloat(path string, x float64) error {
	t, c, err := v.scalar(path, true)
	if err == nil {
		c.store(t.floatFormat().encode(x))
	}
	return err
}
