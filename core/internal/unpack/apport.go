package unpack

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"io"
)

// An apportReader yields the compressed core in one of Ubuntu's crash reports.
// It is the field "CoreDump", whose indented lines are each base64 by itself.
type apportReader struct {
	lines *bufio.Scanner
	rest  []byte
	ended bool
}

func newApportReader(r io.Reader) (io.Reader, error) {
	const maxLine = 64 << 20 // apport writes a megabyte or two
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		if string(lines.Bytes()) == "CoreDump: base64" {
			return &apportReader{lines: lines}, nil
		}
	}
	return nil, cmp.Or(lines.Err(), errors.New("this apport report holds no core; `apport-unpack REPORT FOLDER` shows what it has"))
}

func (r *apportReader) Read(b []byte) (int, error) {
	for len(r.rest) == 0 {
		r.ended = r.ended || !r.lines.Scan() || !bytes.HasPrefix(r.lines.Bytes(), []byte(" "))
		if r.ended {
			return 0, cmp.Or(r.lines.Err(), io.EOF)
		}
		// Of a line that is cut or damaged, the start counts. The decompressor notices.
		r.rest, _ = base64.StdEncoding.AppendDecode(nil, r.lines.Bytes()[1:])
	}
	n := copy(b, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
