package debugger

import (
	"cmp"
	"errors"
	"fmt"
	"go/parser"
	"slices"
	"strings"
	"unicode"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/delveplug/internal/server"
)

// A breakpoint is one that Delve could not keep by itself.
type breakpoint struct {
	api.Breakpoint
	spec string // finds it again after a restart

	catch *catch // nil unless it is on exceptions
	watch *watch // nil unless it is on a field

	cond    *lang.Condition   // nil if there is none, or if only Delve can read it
	hitCond func(uint64) bool // likewise
}

// copy returns b for the terminal, which changes what it is given.
func (b *breakpoint) copy() *api.Breakpoint {
	c := b.Breakpoint
	c.Variables, c.CustomCommands = slices.Clone(c.Variables), slices.Clone(c.CustomCommands)
	return &c
}

// amend takes from want all that a user can change.
func (d *Debugger) amend(b *breakpoint, want *api.Breakpoint) (err error) {
	next := breakpoint{Breakpoint: *want, spec: b.spec, catch: b.catch, watch: b.watch}
	next.WatchExpr, next.WatchType = b.WatchExpr, b.WatchType
	inOCaml := d.inOCaml(core.Addr(b.Addr))
	next.ID, next.Addr, next.Addrs, next.TotalHitCount = b.ID, b.Addr, b.Addrs, b.TotalHitCount
	next.FunctionName, next.File, next.Line, next.ExprString = b.FunctionName, b.File, b.Line, b.ExprString
	if next.Cond != "" {
		next.cond, err = lang.ParseCondition(next.Cond)
		if err != nil && (inOCaml || !isDelveExpression(next.Cond)) {
			return err
		}
	}
	if next.Cond != "" && inOCaml {
		if err := d.check(next.Cond, b.Addrs); err != nil {
			return fmt.Errorf("the condition could never hold: %w", err)
		}
	}
	if next.HitCond != "" {
		next.hitCond, err = parseHitCount(next.HitCond)
		if err != nil {
			return err
		}
	}
	*b = next
	return nil
}

// check returns an error unless a condition makes sense at one of a breakpoint's addresses.
func (d *Debugger) check(condition string, addrs []uint64) (err error) {
	for _, addr := range slices.Backward(addrs) {
		err = d.ocaml().Check(condition, core.Addr(addr))
		if err == nil {
			break
		}
	}
	return err
}

// isDelveExpression reports whether text has the syntax that Delve takes for C, which is Go's.
func isDelveExpression(text string) bool {
	_, err := parser.ParseExpr(text)
	return err == nil
}

// resolve finds b's addresses in the process as it is now.
func (d *Debugger) resolve(b *breakpoint) error {
	if b.watch != nil {
		return errors.New("its block went with the old process")
	}
	b.Addr, b.Addrs, b.catch = 0, nil, parseCatch(b.spec)
	locs, _, err := d.findLocation(api.EvalScope{GoroutineID: -1}, b.spec, true, nil)
	if err != nil || len(locs) == 0 {
		return cmp.Or(err, fmt.Errorf("there is no code at %s", b.spec))
	}
	loc := locs[0]
	if len(loc.PCs) == 0 {
		loc.PCs = []uint64{loc.PC}
	}
	b.Addr, b.Addrs, b.File, b.Line, b.FunctionName, b.ExprString = loc.PC, loc.PCs, loc.File, loc.Line, strings.TrimPrefix(loc.Function.Name(), "C."), ""
	return nil
}

// nextID returns an id that neither we nor the server have given to a breakpoint.
func (d *Debugger) nextID() int {
	theirs, _ := d.RPCClient.ListBreakpoints(false) // a server that fails here also fails to create one
	for _, b := range theirs {
		if !server.IsPlanted(b) {
			d.lastID = max(d.lastID, b.ID)
		}
	}
	return d.lastID + 1
}

// CreateBreakpointWithExpr sets a breakpoint at a place that FindLocation gave for spec.
func (d *Debugger) CreateBreakpointWithExpr(want *api.Breakpoint, spec string, rules [][2]string, suspended bool) (*api.Breakpoint, error) {
	if d.dead {
		return nil, errors.New("a core cannot run, so it takes no breakpoints")
	}
	if want.Name != "" && (want.Name == server.Planted || d.named(want.Name) != nil) {
		return nil, fmt.Errorf("the breakpoint name %s is taken", want.Name)
	}
	b := &breakpoint{spec: spec}
	b.ID = d.nextID()
	switch {
	case suspended && d.stop != nil && d.stop.Target != nil && !strings.Contains(spec, ".go"):
		b.ExprString = spec
	case suspended || !d.keeps(core.Addr(want.Addr)):
		return d.createInServer(*want, spec, rules, suspended)
	default:
		if strings.ContainsAny(spec[:1], "*+") || isPattern(spec) {
			b.spec = d.relocatable(core.Addr(want.Addr))
		}
		if err := d.resolve(b); err != nil {
			return nil, err
		}
		if b.spec == spec && d.isOnFunction(b) {
			d.noteInlining(d.stop.Program, core.Addr(b.Addr))
		}
	}
	if err := d.amend(b, want); err != nil {
		return nil, err
	}
	d.breakpoints, d.lastID = append(d.breakpoints, b), b.ID
	return b.copy(), nil
}

func (b *breakpoint) isOnLine() bool {
	_, _, isLine := splitLine(b.spec)
	return isLine
}

// isOnFunction reports whether b is on an OCaml function, as opposed to a line.
func (d *Debugger) isOnFunction(b *breakpoint) bool {
	return !b.isOnLine() && d.ocaml() != nil && d.ocaml().Start(core.Addr(b.Addr)) == core.Addr(b.Addr)
}

// keeps reports whether a breakpoint at pc is ours. Delve's own, in C, fail to
// show arguments unless there are goroutines.
func (d *Debugger) keeps(pc core.Addr) bool {
	return d.ocaml() != nil && (!d.hasGo() || d.inOCaml(pc) || d.raiseRoutine(pc) != nil)
}

func (d *Debugger) createInServer(want api.Breakpoint, spec string, rules [][2]string, suspended bool) (*api.Breakpoint, error) {
	want.ID = d.nextID()
	b, err := d.RPCClient.CreateBreakpointWithExpr(&want, spec, rules, suspended)
	if err != nil {
		return nil, err
	}
	d.lastID = b.ID
	if !b.Tracepoint || b.FunctionName == "" || strings.Contains(spec, ":") || strings.ContainsAny(spec[:1], "*+-0123456789") {
		return b, nil
	}
	// The terminal does this itself only for a client that is not wrapped.
	returns, err := d.FunctionReturnLocations(b.FunctionName)
	for _, addr := range returns {
		if _, err := d.CreateBreakpoint(&api.Breakpoint{Addr: addr, TraceReturn: true, Line: -1, LoadArgs: b.LoadArgs}); err != nil {
			return nil, err
		}
	}
	return b, err
}

// CreateWatchpoint watches a field of an OCaml block, or failing that a variable of C or Go.
func (d *Debugger) CreateWatchpoint(scope api.EvalScope, expr string, kind api.WatchType) (*api.Breakpoint, error) {
	thread, err := d.ourThread(scope.GoroutineID)
	if err != nil {
		return nil, err
	}
	if thread != 0 {
		b, err := d.Watch(thread, scope.Frame, expr, kind)
		f, _ := d.Frame(thread, scope.Frame) // Watch has reported a bad one
		if err == nil || f.Lang == stack.OCaml && !isForeign(expr) || strings.IndexFunc(expr, unicode.IsUpper) == 0 && !d.hasGo() && !isForeign(expr) {
			return b, err
		}
	}
	scope, err = d.delveScope(scope)
	if err != nil {
		return nil, err
	}
	// The server numbers it. A breakpoint with no address is refused, but moves its counter past the ids that are taken.
	_, _ = d.CreateBreakpoint(&api.Breakpoint{ID: d.nextID() - 1})
	return d.RPCClient.CreateWatchpoint(scope, expr, kind)
}

func (d *Debugger) numbered(id int) *breakpoint {
	return d.find(func(b *breakpoint) bool { return b.ID == id })
}

func (d *Debugger) named(name string) *breakpoint {
	return d.find(func(b *breakpoint) bool { return b.Name == name && name != "" })
}

func (d *Debugger) find(match func(*breakpoint) bool) *breakpoint {
	if i := slices.IndexFunc(d.breakpoints, match); i >= 0 {
		return d.breakpoints[i]
	}
	return nil
}

// ListBreakpoints lists the server's breakpoints and ours.
func (d *Debugger) ListBreakpoints(all bool) ([]*api.Breakpoint, error) {
	list, err := d.RPCClient.ListBreakpoints(all)
	for _, b := range d.breakpoints {
		list = append(list, b.copy())
	}
	return list, err
}

// GetBreakpoint returns a breakpoint.
func (d *Debugger) GetBreakpoint(id int) (*api.Breakpoint, error) {
	if b := d.numbered(id); b != nil {
		return b.copy(), nil
	}
	return d.RPCClient.GetBreakpoint(id)
}

// GetBreakpointByName returns a breakpoint.
func (d *Debugger) GetBreakpointByName(name string) (*api.Breakpoint, error) {
	if b := d.named(name); b != nil {
		return b.copy(), nil
	}
	return d.RPCClient.GetBreakpointByName(name)
}

// AmendBreakpoint changes a breakpoint's conditions and what it shows.
func (d *Debugger) AmendBreakpoint(want *api.Breakpoint) error {
	if b := d.numbered(want.ID); b != nil {
		return d.amend(b, want)
	}
	return d.RPCClient.AmendBreakpoint(want)
}

// ClearBreakpoint deletes a breakpoint.
func (d *Debugger) ClearBreakpoint(id int) (*api.Breakpoint, error) {
	b := d.numbered(id)
	if b == nil {
		return d.RPCClient.ClearBreakpoint(id)
	}
	d.breakpoints = slices.DeleteFunc(d.breakpoints, func(other *breakpoint) bool { return other == b })
	d.returns = slices.DeleteFunc(d.returns, func(call tracedCall) bool { return call.breakpoint == b })
	return b.copy(), nil
}

// ClearBreakpointByName deletes a breakpoint.
func (d *Debugger) ClearBreakpointByName(name string) (*api.Breakpoint, error) {
	if b := d.named(name); b != nil {
		return d.ClearBreakpoint(b.ID)
	}
	return d.RPCClient.ClearBreakpointByName(name)
}

// ToggleBreakpoint disables or enables a breakpoint.
func (d *Debugger) ToggleBreakpoint(id int) (*api.Breakpoint, error) {
	if b := d.numbered(id); b != nil {
		b.Disabled = !b.Disabled
		return b.copy(), nil
	}
	return d.RPCClient.ToggleBreakpoint(id)
}

// ToggleBreakpointByName disables or enables a breakpoint.
func (d *Debugger) ToggleBreakpointByName(name string) (*api.Breakpoint, error) {
	if b := d.named(name); b != nil {
		return d.ToggleBreakpoint(b.ID)
	}
	return d.RPCClient.ToggleBreakpointByName(name)
}
