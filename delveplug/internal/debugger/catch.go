package debugger

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
)

// A catch is a breakpoint on exceptions. Its location is written
// raise(Not_found,Exit) or uncaught(), where no names mean all.
type catch struct {
	uncaught bool
	names    []string
}

// CatchSpec returns the location of a breakpoint on the exceptions that text
// names, between commas or spaces.
func CatchSpec(uncaught bool, text string) string {
	list := strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), ",")
	if uncaught {
		return "uncaught(" + list + ")"
	}
	return "raise(" + list + ")"
}

func parseCatch(spec string) (catch, bool) {
	kind, rest, _ := strings.Cut(spec, "(")
	list, closed := strings.CutSuffix(rest, ")")
	c := catch{uncaught: kind == "uncaught", names: strings.FieldsFunc(list, func(r rune) bool { return r == ',' })}
	return c, closed && (c.uncaught || kind == "raise") && !strings.ContainsAny(list, " ()")
}

// A raiser is a routine of the runtime that is handed an exception.
type raiser struct {
	symbol   string
	fromC    bool // so its argument comes by C's convention
	uncaught bool
}

func raisers() []raiser {
	return []raiser{
		{symbol: "caml_raise_exn"},
		{symbol: "caml_raise", fromC: true},
		{symbol: "caml_fatal_uncaught_exception", fromC: true, uncaught: true},
	}
}

// raiser returns the routine that starts at pc, or nil.
func (d *Debugger) raiser(pc core.Addr) *raiser {
	for _, r := range raisers() {
		if s, ok := d.stop.Process.Lookup(r.symbol); ok && s.Addr == pc {
			return &r
		}
	}
	return nil
}

func (d *Debugger) locateCatch(c catch) ([]api.Location, error) {
	constructor := regexp.MustCompile(`^(\p{Lu}[\pL\d_']*\.)*\p{Lu}[\pL\d_']*$`)
	for _, name := range c.names {
		if !constructor.MatchString(name) {
			return nil, fmt.Errorf("%s is not the name of an exception, as Not_found and Shop.Sold_out are", name)
		}
	}
	what := "raise " + strings.Join(c.names, ", ")
	if c.uncaught {
		what = "uncaught " + strings.Join(c.names, ", ")
	}
	loc := api.Location{File: noFile, Function: &api.Function{Name_: strings.TrimSpace(what)}}
	for _, r := range raisers() {
		if s, ok := d.stop.Process.Lookup(r.symbol); ok && r.uncaught == c.uncaught {
			loc.PC, loc.PCs = uint64(s.Addr), append(loc.PCs, uint64(s.Addr))
		}
	}
	if loc.PC == 0 {
		return nil, errors.New("this executable does not export the runtime's routines that raise exceptions")
	}
	return []api.Location{loc}, nil
}

// catch reports whether th, at the start of a raiser, holds an exception that c names.
func (m *motion) catch(c catch, th *api.Thread, h *hit) (bool, error) {
	stop, err := m.Stop()
	if err != nil {
		return false, err
	}
	t, _ := stop.thread(th.ID)
	r, arch := m.raiser(core.Addr(th.PC)), stop.Process.Arch()
	register := "x0"
	if arch == core.AMD64 {
		register = map[bool]string{false: "rax", true: "rdi"}[r.fromC]
	}
	n, _ := arch.Register(register)
	word := core.Addr(t.Regs.GP[n]).String()
	exn, err := stop.Target.Value(word, value.Options{})
	if err != nil || len(c.names) > 0 && !slices.ContainsFunc(c.names, func(name string) bool { return names(name, exn.Name) }) {
		return false, err
	}
	if !r.fromC && uint64(t.Regs.PC) == th.PC && beforeCall(stop.Process, &t) {
		m.record(th.ID, &hit{thread: &t})
		m.invalidate()
		if stop, err = m.Stop(); err != nil {
			return false, err
		}
	}
	if shown, _ := stop.thread(th.ID); uint64(shown.Regs.PC) != th.PC {
		h.thread = &shown
	}
	exn, err = stop.Target.Value(word, value.Options{Type: "exn"})
	h.Event = Event{"exception", exn}
	return true, err
}

// beforeCall takes t, which is at a routine's first instruction, back to the
// direct call of it. Nothing else has changed, so every register is still the caller's.
func beforeCall(p *core.Process, t *core.Thread) bool {
	const callSize, callOpcode, rsp, rip = 5, 0xe8, 7, 16
	if p.Arch() != core.AMD64 {
		return false
	}
	ret, err := p.Word(t.Regs.SP)
	call := core.Addr(ret - callSize)
	if code, codeErr := p.Bytes(call, 1); err != nil || codeErr != nil || code[0] != callOpcode {
		return false
	}
	t.Regs.PC, t.Regs.SP = call, t.Regs.SP.Add(8)
	t.Regs.GP[rip], t.Regs.GP[rsp] = uint64(t.Regs.PC), uint64(t.Regs.SP)
	return true
}
