package procfs

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/internal/machine"
)

// Descriptors lists a process's open files, in order. Every socket has the kind
// "socket" until [NameSockets] says more.
func Descriptors(tid int) ([]machine.Descriptor, error) {
	dir := Dir(tid) + "/fd/"
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	all := make([]machine.Descriptor, 0, len(entries))
	for _, entry := range entries {
		link, err := os.Readlink(dir + entry.Name())
		if err != nil {
			return nil, err
		}
		d := parseLink(link)
		d.FD, _ = strconv.Atoi(entry.Name())
		all = append(all, d)
	}
	slices.SortFunc(all, func(a, b machine.Descriptor) int { return cmp.Compare(a.FD, b.FD) })
	return all, nil
}

// parseLink reads a path, "KIND:[INODE]" or "anon_inode:[KIND]".
func parseLink(link string) machine.Descriptor {
	if strings.HasPrefix(link, "/") {
		return machine.Descriptor{Kind: "file", Path: link}
	}
	kind, rest, _ := strings.Cut(link, ":")
	rest = strings.Trim(rest, "[]")
	if kind == "anon_inode" {
		return machine.Descriptor{Kind: rest}
	}
	inode, _ := strconv.ParseUint(rest, 10, 64)
	return machine.Descriptor{Kind: kind, Inode: inode}
}

// NameSockets gives sockets their protocols and addresses. It reads the tables of
// the whole network namespace, which is too slow to do while the process waits.
func NameSockets(tid int, all []machine.Descriptor) {
	unnamed := map[uint64][]int{}
	for i, d := range all {
		if d.Kind == "socket" {
			unnamed[d.Inode] = append(unnamed[d.Inode], i)
		}
	}
	for _, table := range []string{"unix", "tcp", "tcp6", "udp", "udp6"} {
		if len(unnamed) == 0 {
			return
		}
		data, _ := os.ReadFile(Dir(tid) + "/net/" + table) // the kernel may lack the protocol
		for line := range strings.Lines(string(data)) {
			socket := parseSocket(strings.TrimSuffix(table, "6"), strings.Fields(line))
			for _, i := range unnamed[socket.Inode] {
				socket.FD = all[i].FD
				all[i] = socket
			}
			delete(unnamed, socket.Inode)
		}
	}
}

// parseSocket reads a row of a table in /proc/net. A heading gets no inode.
func parseSocket(kind string, fields []string) machine.Descriptor {
	const unixListening, tcpListening = "00010000", "0A"
	d := machine.Descriptor{Kind: kind}
	switch {
	case kind == "unix" && len(fields) >= 7:
		d.Inode, _ = strconv.ParseUint(fields[6], 10, 64)
		d.Path, d.Listening = strings.Join(fields[7:], " "), fields[3] == unixListening
	case kind != "unix" && len(fields) >= 10:
		d.Inode, _ = strconv.ParseUint(fields[9], 10, 64)
		d.Local, d.Remote, d.Listening = ParseAddress(fields[1]), ParseAddress(fields[2]), fields[3] == tcpListening
	}
	return d
}

// ParseAddress reads "ADDRESS:PORT" in hexadecimal, where the address is in
// 32-bit words of the host's order. It returns "" for port 0.
func ParseAddress(field string) string {
	host, digits, _ := strings.Cut(field, ":")
	port, _ := strconv.ParseUint(digits, 16, 16)
	ip, _ := hex.DecodeString(host)
	for word := ip; len(word) >= 4; word = word[4:] {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	addr, ok := netip.AddrFromSlice(ip)
	if !ok || port == 0 {
		return ""
	}
	return netip.AddrPortFrom(addr.Unmap(), uint16(port)).String()
}
