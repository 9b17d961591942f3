package value

import (
	"encoding/json"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// A node is a value as [WriteJSON] writes it.
type node struct {
	Kind                             Kind
	Text, Name, Label, Guess, Reason string
	Addr                             core.Addr
	Tag                              *int
	Size                             int
	Truncated                        bool
	Fields                           []node
}

// UnmarshalJSON reads what [WriteJSON] wrote. JSON holds no punctuation, so the
// children of the result are written as those of a tuple.
func (v *Value) UnmarshalJSON(data []byte) error {
	var n node
	err := json.Unmarshal(data, &n)
	*v = n.value()
	return err
}

func (n node) value() Value {
	v := Value{Kind: n.Kind, Addr: n.Addr, Size: n.Size, Text: n.Text, Name: n.Name, Guess: n.Guess, Reason: n.Reason}
	if n.Tag != nil {
		v.Tag, v.HasHeader = *n.Tag, true
	}
	if n.Truncated {
		n.Fields = append(slices.Clip(n.Fields), node{Kind: Invalid, Text: "...", Reason: "the rest was left out of the JSON"})
	}
	if n.Fields == nil {
		return v
	}
	return v.Indexed(Tuple, len(n.Fields), func(i int) Child { return Child{Label: n.Fields[i].Label, Value: n.Fields[i].value()} })
}
