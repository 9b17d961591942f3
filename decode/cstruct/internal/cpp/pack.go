package cpp

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// packState follows #pragma pack.
type packState struct {
	current int
	saved   []savedPack
}

type savedPack struct {
	label string
	value int
}

// apply takes the words after "#pragma pack": ([push|pop,] [label,] [n]).
func (s *packState) apply(words []string) error {
	if len(words) < 2 || words[0] != "(" || words[len(words)-1] != ")" {
		return errors.New("#pragma pack needs its arguments in parentheses")
	}
	args := slices.DeleteFunc(words[1:len(words)-1], func(w string) bool { return w == "," })
	if len(args) == 0 {
		s.current = 0
		return nil
	}
	n, err := strconv.ParseInt(args[len(args)-1], 0, 0)
	sets := err == nil
	if sets {
		if n > 16 || n&(n-1) != 0 {
			return fmt.Errorf("#pragma pack takes 1, 2, 4, 8 or 16, not %d", n)
		}
		args = args[:len(args)-1]
	}
	if err := s.act(args); err != nil {
		return err
	}
	if sets {
		s.current = int(n)
	}
	return nil
}

// act performs a push or a pop, which may name a label.
func (s *packState) act(args []string) error {
	if len(args) == 0 {
		return nil
	}
	label := ""
	if len(args) > 1 {
		label = args[1]
	}
	switch args[0] {
	case "show":
	case "push":
		s.saved = append(s.saved, savedPack{label, s.current})
	case "pop":
		for i, saved := range slices.Backward(s.saved) {
			if label == "" || label == saved.label {
				s.current, s.saved = saved.value, s.saved[:i]
				break
			}
		}
	default:
		return fmt.Errorf("#pragma pack takes a number, push or pop, not %s", args[0])
	}
	return nil
}
