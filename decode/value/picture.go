package value

import "github.com/camlscope/camlscope/core"

// A Picture shows one block, or one immediate, word by word.
type Picture struct {
	Addr    core.Addr  `json:"addr,omitzero"`
	Kind    Kind       `json:"kind"`
	Summary string     `json:"summary"`          // such as "a string of 5 bytes"
	Region  string     `json:"region,omitempty"` // where it lies, and whether it is allocated
	Bits    []BitField `json:"bits,omitempty"`   // of the header or the immediate, highest first
	Words   []Cell     `json:"words"`
	Omitted int        `json:"omitted,omitempty"` // words left out, just before the last
}

// A BitField is a run of bits within a word.
type BitField struct {
	Name    string `json:"name"`
	High    int    `json:"high"`
	Low     int    `json:"low"`
	Meaning string `json:"meaning"` // its value, and what that stands for
}

// A Cell is one word of a Picture.
type Cell struct {
	Addr    core.Addr `json:"addr,omitzero"`
	Word    string    `json:"word"` // in hexadecimal; empty if it cannot be read
	Role    string    `json:"role"` // such as "header" or "field 2"
	Meaning string    `json:"meaning"`
	// Target is the block that a field points to, or 0.
	Target core.Addr `json:"-"`
}
