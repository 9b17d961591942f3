package recording

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/decode/value"
)

// WriteFolded writes a line for each stack: its functions from the outermost,
// joined by semicolons, then a space and its samples, or its bytes for allocation.
func (p *Profile) WriteFolded(w io.Writer) error {
	values := map[string]int64{}
	for i := range p.Stacks {
		names := p.Stacks[i].functions()
		for j, name := range names {
			names[j] = strings.ReplaceAll(value.Safe(name), ";", ":")
		}
		values[strings.Join(names, ";")] += p.Stacks[i].Value
	}
	unit := int64(1)
	if p.Event != Alloc {
		unit = int64(p.Period)
	}
	out := bufio.NewWriter(w)
	for _, stack := range slices.Sorted(maps.Keys(values)) {
		if values[stack] > 0 {
			fmt.Fprintf(out, "%s %d\n", stack, max(1, (values[stack]+unit/2)/unit))
		}
	}
	return out.Flush()
}

// fromFolded reads folded stacks. They say neither what was counted nor any line.
func fromFolded(text string) (*Profile, error) {
	p := &Profile{Event: Counted}
	frames := map[string]*Frame{}
	number := 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		number++
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		space := strings.LastIndexAny(line, " \t")
		n, err := strconv.ParseUint(line[space+1:], 10, 63)
		if space < 0 || err != nil {
			return nil, fmt.Errorf("line %d does not end in a space and a count", number)
		}
		s := Stack{Value: int64(n)}
		for _, name := range slices.Backward(strings.Split(strings.TrimSpace(line[:space]), ";")) {
			if frames[name] == nil {
				frames[name] = &Frame{Function: name, Kind: Own}
			}
			if isMarker(name) {
				frames[name].Kind = Marker
			}
			s.Frames = append(s.Frames, frames[name])
		}
		p.Stacks = append(p.Stacks, s)
	}
	if len(p.Stacks) == 0 {
		return nil, errors.New("it holds no stacks")
	}
	return p, nil
}
