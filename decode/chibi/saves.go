package chibi

import (
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
)

// A save is a link in a context's chain of preserved variables. It lies in the
// frame of the function that preserves the variable.
type save struct {
	link, variable core.Addr
	value          word
	context        object
	frame          *lang.Frame
}

// frameAt returns the native frame that holds addr, or nil.
func (vm *vm) frameAt(addr core.Addr) *lang.Frame {
	for _, f := range vm.frames() {
		if f.SP <= addr && addr < f.CFA {
			return f
		}
	}
	return nil
}

// chainOf returns a context's saves, latest first, as far as they are sound. If a
// link is not, it also returns that link and says why.
func (vm *vm) chainOf(context object) (saves []save, broken core.Addr, why string) {
	const longest = 1 << 16
	for link := core.Addr(context.field(contextSaves)); link != 0 && len(saves) < longest; {
		s, why := vm.readSave(link, saves)
		if why != "" {
			return saves, link, why
		}
		next, _ := vm.proc.Word(link + 8) // readSave has read it
		s.context = context
		saves, link = append(saves, s), core.Addr(next)
	}
	return saves, 0, ""
}

// readSave says why a link is not sound, if it is not.
func (vm *vm) readSave(link core.Addr, later []save) (s save, why string) {
	s.link, s.frame = link, vm.frameAt(link)
	words := lang.ReadWords(vm.proc, link, 2)
	if s.frame == nil || words == nil {
		return s, "it lies in no frame of any thread"
	}
	s.variable = core.Addr(words[0])
	w, err := vm.proc.Word(s.variable)
	s.value = word(w)
	owner := vm.frameAt(s.variable)
	inOwnFrame := owner != nil && (owner == s.frame || owner.Encloses(s.frame))
	switch {
	case lang.IsSystem(vm.proc, s.frame.Site()), err != nil, !inOwnFrame && vm.proc.ModuleAt(s.variable) == nil:
		return s, fmt.Sprintf("it lies in the frame of %s, which has overwritten it", vm.functionOf(s.frame))
	case slices.ContainsFunc(later[max(0, len(later)-16):], func(l save) bool { return l.link == link || l.frame.Encloses(s.frame) }):
		return s, "the chain comes back to it, as a later call has used its place again"
	}
	return s, ""
}

// preserved returns the sound saves of all contexts.
func (vm *vm) preserved() (all []save) {
	for _, context := range vm.census().contexts {
		saves, _, _ := vm.chainOf(context) // verify reports a broken one
		all = append(all, saves...)
	}
	return all
}

func (vm *vm) functionOf(f *lang.Frame) string { return lang.CName(vm.proc, f.Site()) }
