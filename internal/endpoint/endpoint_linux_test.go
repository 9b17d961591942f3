package endpoint

import (
	"net"
	"testing"
)

func TestThisUserIsAccepted(t *testing.T) {
	for _, addr := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(addr, func(t *testing.T) {
			listener, err := Listen(t.Context(), addr)
			if err != nil {
				t.Skip(err) // the host may lack IPv6
			}
			defer listener.Close()
			client, err := Dial(t.Context(), listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			conn, err := Private{listener, func() { t.Fatal("the connection was refused") }}.Accept()
			if err != nil {
				t.Fatal(err)
			}
			conn.Close()
		})
	}
}

func TestRowsOfTheKernelsTable(t *testing.T) {
	addr := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 80}
	for text, want := range map[string]bool{
		"0100007F:0050":                         true,
		"0000000000000000FFFF00000100007F:0050": true,
		"0100007F:0051":                         false,
		"0200007F:0050":                         false,
		"local_address":                         false,
	} {
		if isSocket(text, addr) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}
