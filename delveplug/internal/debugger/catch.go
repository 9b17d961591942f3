package debugger

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/debuginfo"
	"github.com/camlscope/camlscope/internal/lazy"
	"github.com/camlscope/camlscope/internal/x86"
)

// A CatchKind says which exceptions a breakpoint is for.
type CatchKind string

// The kinds, as a location writes them.
const (
	Raised   CatchKind = "raise"
	Own      CatchKind = "own" // raised in the user's own code, or on their way there
	Uncaught CatchKind = "uncaught"
)

// A catch is a breakpoint on exceptions. Its location is written
// raise(Not_found,Exit) or uncaught(), where no names mean all.
type catch struct {
	kind  CatchKind
	names []string

	// For one that is uncaught: the latest raise that a handler may pass on, and
	// whether the exception that will end the program has been shown.
	origin origin
	shown  bool
}

// An origin is where an exception was first raised.
type origin struct {
	exception string
	frames    []stack.Frame
}

// CatchSpec returns the location of a breakpoint on the exceptions that text
// names, between commas or spaces.
func CatchSpec(kind CatchKind, text string) string {
	return string(kind) + "(" + strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), ",") + ")"
}

// parseCatch returns nil for any other location.
func parseCatch(spec string) *catch {
	kind, rest, _ := strings.Cut(spec, "(")
	list, closed := strings.CutSuffix(rest, ")")
	if !closed || !slices.Contains([]CatchKind{Raised, Own, Uncaught}, CatchKind(kind)) || strings.ContainsAny(list, " ()") {
		return nil
	}
	return &catch{kind: CatchKind(kind), names: strings.FieldsFunc(list, func(r rune) bool { return r == ',' })}
}

// A raiseRoutine is a routine of the runtime that is handed an exception.
type raiseRoutine struct {
	symbol string
	fromC  bool // so its argument comes by C's convention
	// isLate says that it sees only an exception that was raised before.
	isLate, isFatal bool
}

var raiseRoutines = []raiseRoutine{
	{symbol: "caml_raise_exn"},
	{symbol: "caml_raise", fromC: true},
	{symbol: "caml_reraise_exn", isLate: true},
	{symbol: "caml_fatal_uncaught_exception", fromC: true, isLate: true, isFatal: true},
}

// raiseRoutine returns the routine that starts at pc, or nil.
func (d *Debugger) raiseRoutine(pc core.Addr) *raiseRoutine {
	for i, r := range raiseRoutines {
		if s, ok := d.stop.Process.Lookup(r.symbol); ok && s.Addr == pc {
			return &raiseRoutines[i]
		}
	}
	return nil
}

var constructor = lazy.Regexp(`^(\p{Lu}[\pL\d_']*\.)*\p{Lu}[\pL\d_']*$`)

func (d *Debugger) locateCatch(program debuginfo.Program, c *catch) ([]api.Location, error) {
	for _, name := range c.names {
		if !constructor().MatchString(name) {
			return nil, fmt.Errorf("%s is not the name of an exception, as Not_found and Shop.Sold_out are", name)
		}
		known, complete := program.Exceptions()
		if complete && !slices.ContainsFunc(known, func(full string) bool { return isException(name, full) }) {
			return nil, fmt.Errorf("this program has no exception %s%s", name, value.Safe(program.Suggest(name, known)))
		}
	}
	loc := api.Location{File: noFile, Function: &api.Function{Name_: strings.TrimSpace(string(c.kind) + " " + strings.Join(c.names, ", "))}}
	for _, r := range raiseRoutines {
		if s, ok := d.stop.Process.Lookup(r.symbol); ok && (!r.isLate || c.kind == Uncaught) {
			loc.PC, loc.PCs = uint64(s.Addr), append(loc.PCs, uint64(s.Addr))
		}
	}
	if loc.PC == 0 {
		return nil, errors.New("this executable does not export the runtime's routines that raise exceptions")
	}
	return []api.Location{loc}, nil
}

// isException reports whether the user's name means the one that the runtime has. That
// of a predefined exception has no module.
func isException(name, full string) bool { return names(name, full) || name == "Stdlib."+full }

// exception returns the one that a thread has been handed, by C's convention or by OCaml's.
func (d *Debugger) exception(thread int, fromC bool) (value.Value, error) {
	t, _ := d.stop.thread(thread)
	word := t.Regs.GP[0] // rax or x0
	if fromC && d.stop.Process.Arch() == core.AMD64 {
		word = t.Regs.GP[x86.RDI]
	}
	return d.stop.Target.Value(core.Addr(word).String(), value.Options{Type: "exn"})
}

// wants reports whether c stops a thread that is raising through r. It makes no request of the server.
func (d *Debugger) wants(c *catch, r *raiseRoutine, thread int) bool {
	exn, err := d.exception(thread, r.fromC)
	if err != nil || len(c.names) > 0 && !slices.ContainsFunc(c.names, func(name string) bool { return isException(name, exn.Name) }) {
		return false
	}
	switch {
	case c.kind == Raised:
		return true
	case c.kind == Own:
		return d.stop.Program.Raise(thread, exn.Name).Own
	case c.shown || r.isFatal:
		return !c.shown
	}
	outlook := d.stop.Program.Raise(thread, exn.Name)
	if !outlook.Again && !r.isLate || c.origin.exception != exn.Name {
		c.origin = origin{exception: exn.Name}
		if !outlook.Uncaught {
			c.origin.frames = d.raisingFrames(thread)
		}
	}
	return outlook.Uncaught
}

func (d *Debugger) raisingFrames(thread int) (list []stack.Frame) {
	const most = 12
	frames, _ := d.Frames(thread, most)
	for _, f := range frames {
		if f.Lang == stack.OCaml && f.Line > 0 {
			list = append(list, f.Frame)
		}
	}
	return list
}

// catch reports whether th, at the start of a routine that raises, holds an exception that c wants.
func (m *runCommand) catch(c *catch, th *api.Thread, h *hit) (bool, error) {
	stop, err := m.Stop()
	if err != nil {
		return false, err
	}
	t, _ := stop.thread(th.ID)
	r := m.raiseRoutine(core.Addr(th.PC))
	if !r.fromC && uint64(t.Regs.PC) == th.PC && beforeCall(stop.Process, &t) {
		m.record(th.ID, &hit{thread: &t})
		m.invalidate()
		stop, err = m.Stop()
		if err != nil {
			return false, err
		}
	}
	if !m.wants(c, r, th.ID) {
		return false, nil
	}
	if shown, _ := stop.thread(th.ID); uint64(shown.Regs.PC) != th.PC {
		h.thread = &shown
	}
	exn, err := m.exception(th.ID, r.fromC)
	h.Event = Event{Kind: "exception", Value: exn, IsUncaught: c.kind == Uncaught}
	if c.kind == Uncaught && c.origin.exception == exn.Name {
		h.Origin = c.origin.frames
	}
	c.shown = c.kind == Uncaught
	return true, err
}

// beforeCall takes t, which is at a routine's first instruction, back to the
// direct call of it. Nothing else has changed, so every register is still the caller's.
func beforeCall(p *core.Process, t *core.Thread) bool {
	const callSize, callOpcode = 5, 0xe8
	if p.Arch() != core.AMD64 {
		return false
	}
	ret, err := p.Word(t.Regs.SP)
	call := core.Addr(ret - callSize)
	if code, codeErr := p.Bytes(call, 1); err != nil || codeErr != nil || code[0] != callOpcode {
		return false
	}
	t.Regs.PC, t.Regs.SP = call, t.Regs.SP.Add(8)
	t.Regs.GP[x86.RIP], t.Regs.GP[x86.RSP] = uint64(t.Regs.PC), uint64(t.Regs.SP)
	return true
}
