// Package endpoint reads the addresses of debug servers, and tells who has connected to one.
package endpoint

import (
	"encoding/hex"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Split reads an address as dlv does: host:port, or unix:path.
func Split(addr string) (network, address string) {
	if path, ok := strings.CutPrefix(addr, "unix:"); ok {
		return "unix", path
	}
	return "tcp", addr
}

// SameUser reports whether the other end of conn is a process of this
// user's on this machine. For a Unix socket, its file's permissions have decided that.
func SameUser(conn net.Conn) bool {
	local, isTCP := conn.LocalAddr().(*net.TCPAddr)
	remote, _ := conn.RemoteAddr().(*net.TCPAddr)
	if !isTCP {
		return true
	}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // what is not listed is refused
		for line := range strings.Lines(string(text)) {
			const from, to, uid = 1, 2, 7
			if f := strings.Fields(line); len(f) > uid && isSocket(f[from], remote) && isSocket(f[to], local) {
				return f[uid] == strconv.Itoa(os.Getuid())
			}
		}
	}
	return false
}

// isSocket compares addr with one in the kernel's table, where each four bytes of an IP address are reversed.
func isSocket(text string, addr *net.TCPAddr) bool {
	digits, port, _ := strings.Cut(text, ":")
	ip, err := hex.DecodeString(digits)
	for word := range slices.Chunk(ip, 4) {
		slices.Reverse(word)
	}
	return err == nil && addr.IP.Equal(ip) && port == fmt.Sprintf("%04X", addr.Port)
}
