package bytecode

import "testing"

func FuzzDebugSection(f *testing.F) {
	const empty = "\x84\x95\xa6\xbe\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x40"
	const oneEvent = "\x84\x95\xa6\xbe\x00\x00\x00\x05\x00\x00\x00\x02\x00\x00\x00\x06\x00\x00\x00\x06\xa0\xa0\x44\x40\x40"
	f.Add([]byte("\x00\x00\x00\x01\x00\x00\x00\x08" + oneEvent + empty))
	f.Fuzz(func(t *testing.T, data []byte) {
		units, _ := parseDebugSection(data)
		for _, u := range units {
			if events := u.decode(true); len(events) > len(data) {
				t.Errorf("%d events in %d bytes", len(events), len(data))
			}
		}
	})
}
