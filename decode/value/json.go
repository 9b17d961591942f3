package value

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"strconv"
)

// WriteJSON writes v as nested objects with the keys kind, text, addr, tag,
// size, name, label, guess, reason and fields, less those that do not apply.
// Where a limit cut fields, "truncated" is true.
func WriteJSON(ctx context.Context, w io.Writer, v Value, limits Limits) (Outcome, error) {
	out := bufio.NewWriter(w)
	walk := walker{limits: limits, visitor: &jsonVisitor{out: out}}
	outcome, err := walk.walk(ctx, v)
	if err != nil {
		return outcome, err
	}
	return outcome, out.Flush()
}

// MarshalJSON is WriteJSON within limits that suit a value inside a report.
func (v Value) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	_, err := WriteJSON(context.Background(), &out, v, Limits{Depth: 100, Length: 300, Nodes: 2000})
	return out.Bytes(), err
}

// jsonVisitor writes the nesting itself, because encoding/json recurses.
type jsonVisitor struct {
	out *bufio.Writer
	buf []byte
	err error
}

func (j *jsonVisitor) failed() error { return j.err }

func (j *jsonVisitor) enter(c *Child, head string, parent *level) bool {
	v := &c.Value
	if parent != nil && parent.shown > 0 {
		j.buf = append(j.buf, ',')
	}
	j.buf = append(append(append(j.buf, `{"kind":"`...), cmp.Or(v.Kind, Block)...), '"')
	j.text("text", head)
	if v.Addr != 0 {
		j.text("addr", v.Addr.String())
	}
	if v.HasHeader {
		j.buf = strconv.AppendInt(append(j.buf, `,"tag":`...), int64(v.Tag), 10)
		j.buf = strconv.AppendInt(append(j.buf, `,"size":`...), int64(v.Size), 10)
	}
	j.text("name", v.Name)
	j.text("label", c.Label)
	j.text("guess", v.Guess)
	j.text("reason", v.Reason)
	if v.Children == nil {
		j.finish("}")
		return false
	}
	j.finish(`,"fields":[`)
	return true
}

func (j *jsonVisitor) leave(l *level) {
	if l.cut {
		j.finish(`],"truncated":true}`)
	} else {
		j.finish("]}")
	}
}

func (j *jsonVisitor) text(key, s string) {
	if s == "" {
		return
	}
	quoted, _ := json.Marshal(s) // any string can be marshalled
	j.buf = append(append(append(append(j.buf, `,"`...), key...), `":`...), quoted...)
}

// finish writes what is pending, followed by s.
func (j *jsonVisitor) finish(s string) {
	j.buf = append(j.buf, s...)
	_, j.err = j.out.Write(j.buf)
	j.buf = j.buf[:0]
}
