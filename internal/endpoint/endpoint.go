// Package endpoint opens the connections between a debugger's parts. An address
// is written as for dlv: host:port, or unix:path.
package endpoint

import (
	"context"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/internal/procfs"
)

// Dial connects to addr.
func Dial(ctx context.Context, addr string) (net.Conn, error) {
	network, address := split(addr)
	return new(net.Dialer).DialContext(ctx, network, address)
}

// Listen listens at addr.
func Listen(ctx context.Context, addr string) (net.Listener, error) {
	network, address := split(addr)
	return new(net.ListenConfig).Listen(ctx, network, address)
}

func split(addr string) (network, address string) {
	if path, ok := strings.CutPrefix(addr, "unix:"); ok {
		return "unix", path
	}
	return "tcp", addr
}

// A Private listener accepts only this user's processes on this machine, since
// whoever reaches a debugger can run any code.
type Private struct {
	net.Listener
	// Refused is called for each connection that is turned away.
	Refused func()
}

// Accept waits for a connection that is allowed.
func (l Private) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || sameUser(conn) {
			return conn, err
		}
		l.Refused()
		_ = conn.Close() // nothing was written
	}
}

// sameUser reports whether the other end of conn is a process of this
// user's on this machine. For a Unix socket, its file's permissions have decided that.
func sameUser(conn net.Conn) bool {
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

// isSocket compares addr with one in the kernel's table, which has no zones.
func isSocket(text string, addr *net.TCPAddr) bool {
	return procfs.ParseAddress(text) == net.JoinHostPort(addr.IP.String(), strconv.Itoa(addr.Port))
}
