package stress

import (
	"errors"
	"maps"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/scope"
	"github.com/camlscope/camlscope/internal/tracer"
	"github.com/camlscope/camlscope/internal/x86"
)

// A process is the debugger of one address space.
type process struct {
	checker *Checker
	file    executable
	pending core.Addr // where the program is ready to be read; 0 once it has been

	*program

	latest    *rt.Runtime // the last stop that was read
	scope     *scope.Scope
	externals map[*function][]cmi.External

	stepping  map[int]*trace   // by thread
	suspended map[int][]*trace // by thread, outermost first
	loops     map[int]loop     // by thread
	kept      map[keptKey]*keptPointer
	unrooted  []*keptPointer // those that are whole values, and had no root when their call ended
}

// Breakpoint resumes the trace that waits for t here, or starts one.
func (p *process) Breakpoint(t *tracer.Thread) {
	cpu := t.CPU()
	if p.pending != 0 {
		// The interpreter is called once with no code, to set itself up.
		if p.latest == nil || cpu.Regs[x86.RDI] != 0 {
			t.ClearBreakpoint(p.pending)
			p.load(t)
		}
		return
	}
	delete(p.stepping, t.ID) // its last step faulted
	tr := p.awaiting(t, &cpu)
	if tr != nil {
		tr.resume()
	} else {
		tr = p.start(t, &cpu)
	}
	delete(p.loops, t.ID)
	p.refresh(t, cpu.PC)
	if tr != nil {
		tr.run()
	}
}

// Stepped goes on with the trace of t.
func (p *process) Stepped(t *tracer.Thread) {
	tr := p.stepping[t.ID]
	delete(p.stepping, t.ID)
	tr.executed()
	tr.run()
}

// Fork shares the program with the child, so that neither repeats the other's checks.
func (p *process) Fork() tracer.Debugger {
	child := &process{checker: p.checker, file: p.file, pending: p.pending}
	if p.program != nil {
		child.adopt(p.program)
		maps.Copy(child.kept, p.kept)
		child.unrooted = slices.Clone(p.unrooted)
	}
	return child
}

// Close frees the last stop.
func (p *process) Close() {
	if p.latest != nil {
		_ = p.latest.Process().Close() // it only unmaps files
	}
}

func (p *process) adopt(prog *program) {
	p.program, p.pending = prog, 0
	p.externals, p.kept = map[*function][]cmi.External{}, map[keptKey]*keptPointer{}
	p.stepping, p.suspended, p.loops = map[int]*trace{}, map[int][]*trace{}, map[int]loop{}
}

// load reads the program, and sets a breakpoint on each function that is to be checked.
func (p *process) load(t *tracer.Thread) {
	r, err := p.read(t, nil)
	if err == nil {
		err = r.Supported()
	}
	switch {
	case errors.Is(err, rt.ErrNoRuntime):
		p.checker.ignored[p.file] = true
		return
	case err != nil:
		p.checker.skipf("%s: %v", p.file.path, err)
		return
	}
	// The interpreter has its table of primitives only once it has loaded the bytecode.
	if interpreter := interpreterOf(r.Process()).Addr; r.Bytecode() && p.pending != interpreter {
		p.pending = interpreter
		t.SetBreakpoint(interpreter)
		return
	}
	prog, err := p.readProgram(r)
	if err != nil {
		p.checker.skipf("%s: %v", p.file.path, err)
		return
	}
	p.adopt(prog)
	p.checker.report.Programs = appendNew(p.checker.report.Programs, p.file.path)
	p.watchAll(t)
}

// read returns the runtime as it is now. Its threads are t and the others given.
func (p *process) read(t *tracer.Thread, others []core.Thread) (*rt.Runtime, error) {
	options := p.checker.options.Open
	options.Observer = core.Observer{} // its notes would come amid the program's output, once for each process
	if p.latest != nil {
		options.Previous = p.latest.Process()
	}
	stop, err := borrow(t, others, options)
	if err != nil {
		return nil, err
	}
	var r *rt.Runtime
	switch _, linked := stop.Lookup("caml_alloc_small"); {
	case p.latest != nil && p.latest.Program.RunsIn(stop):
		r = p.latest.Program.At(stop)
	case linked:
		r, err = rt.Detect(stop)
	case isStatic(stop):
		_, err = rt.Detect(stop)
		if err == nil {
			err = errors.New("it is linked statically and stripped, so its calls of the runtime have no names; run it before it is stripped")
		}
	default:
		err = rt.ErrNoRuntime
	}
	if err != nil {
		_ = stop.Close()
		return nil, err
	}
	p.Close()
	p.latest = r
	return r, nil
}

func interpreterOf(p *core.Process) core.Symbol {
	if s, ok := p.Lookup("caml_bytecode_interpreter"); ok { // from 5.3 on
		return s
	}
	s, _ := p.Lookup("caml_interprete")
	return s
}

func isStatic(p *core.Process) bool {
	_, _, dynamic := p.Executable().Section(".interp")
	return !dynamic
}

func borrow(t *tracer.Thread, others []core.Thread, o core.Options) (*core.Process, error) {
	return core.Borrow(core.Borrowed{Arch: core.AMD64, PID: t.PID, Threads: slices.Insert(others, 0, t.State())}, o)
}

// names returns the program's types. A stop must have been read.
func (p *process) names() *scope.Scope {
	if p.scope == nil {
		p.scope = scope.New(func() scope.Program { return scope.Running(p.latest) })
	}
	return p.scope
}

// watchAll sets a breakpoint on every function whose next calls are to be looked at.
func (p *process) watchAll(t *tracer.Thread) {
	for i := range p.functions {
		if f := &p.functions[i]; f.watched > 0 {
			t.SetBreakpoint(f.start)
		}
	}
}

// refresh removes the breakpoint at pc if nothing needs it any more.
func (p *process) refresh(t *tracer.Thread, pc core.Addr) {
	if f := p.functionAt(pc); f != nil && f.start == pc && f.watched > 0 || p.branches[pc] != nil {
		return
	}
	for _, traces := range p.suspended {
		if slices.ContainsFunc(traces, func(tr *trace) bool { return tr.call.resumeAt == pc }) {
			return
		}
	}
	t.ClearBreakpoint(pc)
}
