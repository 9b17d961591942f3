package machine

import (
	"cmp"
	"time"
)

// Residency says how much of a mapping was in physical memory, in bytes.
type Residency struct {
	Mapping
	// Name is the kernel's for a mapping without a file, such as "[heap]",
	// "[stack]" or "[anon:NAME]". Most have none.
	Name   string
	Shared bool
	// Resident is the mapping's part of the resident size, and Anonymous the part
	// of that which no file backs.
	Resident, Anonymous, Swapped uint64
}

// A Descriptor is an open file descriptor.
type Descriptor struct {
	FD int `json:"fd"`
	// Kind is "file", "pipe", "tcp", "udp", "unix", "socket" for any other
	// socket, or the kernel's name for its own objects, such as "eventpoll".
	Kind string `json:"kind"`
	// Path is a file's, or the name that a Unix socket is bound to.
	Path string `json:"path,omitempty"`
	// Inode identifies a socket, or the two ends of a pipe.
	Inode uint64 `json:"inode,omitempty"`
	// Local and Remote are as in "127.0.0.1:80". Remote is empty without a peer.
	Local     string `json:"local,omitempty"`
	Remote    string `json:"remote,omitempty"`
	Listening bool   `json:"listening,omitempty"`
}

// String describes d as in "tcp 127.0.0.1:80 -> 10.0.0.2:5512".
func (d Descriptor) String() string {
	s := d.Kind
	if name := cmp.Or(d.Path, d.Local); name != "" {
		s += " " + name
	}
	if d.Remote != "" {
		s += " -> " + d.Remote
	}
	if d.Listening {
		s += ", listening"
	}
	return s
}

// Clocks are the times of a stop, as the process would have read them.
type Clocks struct {
	Wall      time.Time     `json:"wall"`         // CLOCK_REALTIME
	Monotonic time.Duration `json:"monotonic_ns"` // CLOCK_MONOTONIC
	Boot      time.Duration `json:"boot_ns"`      // CLOCK_BOOTTIME
}
