package core

import "strconv"

// An Addr is an address in the target's memory.
type Addr uint64

// Add returns the address n bytes past a, or before it if n is negative.
func (a Addr) Add(n int64) Addr { return a + Addr(n) }

// String returns the address in hexadecimal, as in "0x7f3a10".
func (a Addr) String() string { return "0x" + strconv.FormatUint(uint64(a), 16) }

// MarshalText makes an address a JSON string: a JSON number cannot hold 64 bits.
func (a Addr) MarshalText() ([]byte, error) { return []byte(a.String()), nil }
