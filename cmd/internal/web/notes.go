package web

import "slices"

// notes sorts what the commands and the runtime say. The runtime makes a note about the
// target as a whole, such as a missing file, only once, so that must be kept. It makes one
// about an expression, such as a guessed type, at every evaluation.
type notes struct {
	say func(string) // on the terminal

	general []string // about the target
	current []string // about the request that is being served
	// runtime has those of the runtime that are not sorted yet.
	runtime []string
}

// keepGeneral takes the runtime's new notes to be about the target.
func (n *notes) keepGeneral() {
	for _, note := range n.runtime {
		if !slices.Contains(n.general, note) {
			n.general = append(n.general, note)
			n.say(note)
		}
	}
	n.runtime = nil
}

// during runs work that evaluates an expression, and returns the runtime's notes on that.
// If there are any it runs work again, since those that come again are not about the target.
func (n *notes) during(work func()) (repeated []string) {
	n.keepGeneral()
	earlier := n.current
	work()
	first := n.runtime
	if first == nil {
		return nil
	}
	n.current, n.runtime = earlier, nil
	work()
	repeated = slices.Compact(n.runtime)
	n.runtime = slices.DeleteFunc(first, func(note string) bool { return slices.Contains(repeated, note) })
	n.keepGeneral()
	return repeated
}
