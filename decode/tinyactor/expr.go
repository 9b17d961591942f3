package tinyactor

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/value"
)

// actorPrefix and an id name an actor in an expression, with or without a space.
const actorPrefix = "actor"

// parse reads an expression, in which an actor may be named as commands print it.
func parse(text string) (query.Expr, error) {
	return query.Parse(strings.Replace(text, actorPrefix+" ", actorPrefix, 1))
}

// isWholePart reports whether e names a list of roots, and not one of them.
func isWholePart(e query.Expr) bool {
	return len(e.Names) == 2 && len(e.Steps) == 0 && e.Derefs == 0 && e.Offset == 0
}

// Value decodes an expression: a word such as "0xff00000000000005", the bare
// address of an object, a register, or a root such as "actor5.mailbox.(0)",
// "actor5.stack.(2)", "actor5.roots.(0)" or "actor5.arena.(1)". Then .car and
// .cdr select from a pair, .(N) from any object, and .[N] from a list. "actor5.mailbox" is all
// the messages.
func (vm *VM) Value(text string, o value.Options) (value.Value, error) {
	if o.Type != "" {
		return value.Value{}, errors.New("tinyactor's values carry their own types, so --type does not apply")
	}
	e, err := parse(text)
	if err != nil {
		return value.Value{}, err
	}
	// Fields lead from word to word. From the first other step on, values do.
	var rest []query.Step
	if i := slices.IndexFunc(e.Steps, leavesMemory); i >= 0 {
		e.Steps, rest = e.Steps[:i], e.Steps[i:]
	}
	v, err := decoder{vm, o.Raw && rest == nil}.value(e, o.Thread)
	if err != nil {
		return v, err
	}
	return query.Follow(v, rest, nil)
}

func leavesMemory(s query.Step) bool { return s.Kind != query.Field }

func (d decoder) value(e query.Expr, thread int) (value.Value, error) {
	if isWholePart(e) {
		roots, err := d.namedRoots(e.Names)
		return value.Value{Form: value.SequenceForm}.Indexed(slotsSyntax, len(roots), func(i int) value.Child {
			return value.Child{Step: fmt.Sprintf(".(%d)", i), Value: d.decode(roots[i].word, roots[i].area)}
		}), err
	}
	h, err := d.locate(e, thread)
	if err != nil {
		return value.Value{}, err
	}
	return d.decode(h.word, h.area), nil
}

// eval evaluates an expression that leads to a word.
func (vm *VM) eval(text string, o value.Options) (heldWord, error) {
	e, err := parse(text)
	if err != nil {
		return heldWord{}, err
	}
	if i := slices.IndexFunc(e.Steps, leavesMemory); i >= 0 {
		return heldWord{}, fmt.Errorf("%v cannot be used here; print the value, and give its address", e.Steps[i])
	}
	return vm.locate(e, o.Thread)
}

func (vm *VM) locate(e query.Expr, thread int) (h heldWord, err error) {
	for i := range e.Steps {
		e.Steps[i], err = e.Steps[i].Resolve(nil)
		if err != nil {
			return h, err
		}
	}
	steps := e.Steps
	if e.Names != nil {
		h, steps, err = vm.root(e)
	} else {
		h, err = vm.base(e, thread)
	}
	for i := 0; i < len(steps) && err == nil; i++ {
		h, err = vm.step(h, steps[i])
	}
	return h, err
}

// base evaluates a number or a register. Commands print objects by their bare
// address, which as a value would be a minute float, so that gets its tag back.
func (vm *VM) base(e query.Expr, thread int) (heldWord, error) {
	n, err := e.Base(vm.proc, thread, 0)
	w := word(n)
	if w.tag() != 0 || w == 0 {
		return heldWord{word: w}, err
	}
	if ar := vm.areas().find(w.addr()); ar != nil {
		o, _ := ar.objectAt(w.addr()) // what is wrong shows when it is decoded
		w = box(max(o.tag, pairTag), n)
	} else if _, mapped := vm.proc.MappingAt(core.Addr(n)); mapped {
		w = box(pairTag, n)
	}
	return heldWord{word: w}, err
}

// root evaluates the start of an expression that names one root, and returns the steps after it.
func (vm *VM) root(e query.Expr) (heldWord, []query.Step, error) {
	roots, err := vm.namedRoots(e.Names)
	switch {
	case err != nil:
		return heldWord{}, nil, err
	case len(e.Steps) == 0 || e.Steps[0].Name != "" || e.Offset != 0 || e.Derefs != 0:
		return heldWord{}, nil, fmt.Errorf("choose one value, as in %s.(0)", strings.Join(e.Names, "."))
	case e.Steps[0].Index >= len(roots):
		return heldWord{}, nil, fmt.Errorf("%s has %s", strings.Join(e.Names, "."), value.Plural(len(roots), "value"))
	}
	return roots[e.Steps[0].Index], e.Steps[1:], nil
}

// namedRoots returns the values that a name such as actor5.mailbox stands for.
func (vm *VM) namedRoots(names []string) (roots []heldWord, err error) {
	id, isActor := strings.CutPrefix(names[0], actorPrefix)
	pid, err := strconv.ParseInt(id, 10, 64)
	if !isActor || err != nil {
		return nil, errors.New("tinyactor has no globals; give a word, an address, or a part of an actor, such as actor5.mailbox")
	}
	if len(names) != 2 || !slices.Contains([]part{stackPart, mailboxPart, cRootsPart, arenaPart}, part(names[1])) {
		return nil, fmt.Errorf("choose one of %s.stack, .mailbox, .roots and .arena", names[0])
	}
	a, err := vm.actors().lookup(pid)
	if err != nil {
		return nil, err
	}
	for r, from := range a.allRoots {
		if r.root == part(names[1]) {
			roots = append(roots, heldWord{r.word, from})
		}
	}
	return roots, nil
}

func (vm *VM) step(h heldWord, s query.Step) (heldWord, error) {
	if !h.isPointer() {
		return h, fmt.Errorf("%v has no %v", vm.immediate(h.word), s)
	}
	o, ar, err := vm.resolve(h.word, h.area)
	if err != nil {
		return h, fmt.Errorf("cannot take %v of %v: %w", s, h.addr(), err)
	}
	if s.Name != "" && o.tag == pairTag {
		s.Index = slices.Index([]string{"car", "cdr"}, s.Name)
	}
	if s.Name != "" && o.tag != pairTag || s.Index < 0 || s.Index >= o.fields() {
		return h, fmt.Errorf("the %v at %v has no %v", o.tag, o.addr, s)
	}
	return heldWord{o.field(s.Index), ar}, nil
}
