package debugger

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// noFile stands for an unknown source file. Given none at all, the terminal
// would not even say which breakpoint was hit.
const noFile = "?"

// location turns a place into Delve's form, with the source file as it is found here.
func (d *Debugger) location(f stack.Frame) api.Location {
	return api.Location{
		PC:       uint64(f.PC),
		PCs:      []uint64{uint64(f.PC)},
		File:     cmp.Or(value.Safe(d.SourcePath(f.File)), noFile),
		Line:     f.Line,
		Function: &api.Function{Name_: cmp.Or(value.Safe(f.Function), "???")},
	}
}

func (d *Debugger) inOCaml(pc core.Addr) bool {
	program := d.ocaml()
	return program != nil && program.Source(pc).Lang == stack.OCaml
}

// FindLocation adds OCaml's functions, lines and exceptions to the places that Delve can name.
func (d *Debugger) FindLocation(scope api.EvalScope, spec string, findInstruction bool, rules [][2]string) ([]api.Location, string, error) {
	locs, spec, err := d.findLocation(scope, spec, findInstruction, rules)
	for i := range locs {
		// Given a function, `trace` asserts that its client is not wrapped.
		locs[i].Function = nil
	}
	return locs, spec, err
}

func (d *Debugger) findLocation(scope api.EvalScope, spec string, findInstruction bool, rules [][2]string) ([]api.Location, string, error) {
	if d.ocaml() == nil {
		return d.RPCClient.FindLocation(scope, spec, findInstruction, rules)
	}
	if n, err := strconv.Atoi(spec); err == nil {
		if f, err := d.frame(scope); err == nil && f != nil {
			spec = relative(f.Frame, spec, n)
			if spec[0] == '*' {
				return []api.Location{d.location(f.Frame)}, spec, nil
			}
		}
	}
	file, line, isLine := splitLine(spec)
	if isLine && isOCamlFile(file) {
		locs, err := d.locate(spec)
		if path, found := d.findSource(file); !findInstruction && (found || err == nil) {
			if !found {
				path = locs[0].File
			}
			return []api.Location{{File: path, Line: line}}, spec, nil // any line can be listed
		}
		return locs, spec, err
	}
	if parseCatch(spec) != nil || d.isOwnFunction(spec) {
		locs, err := d.locate(spec)
		return locs, spec, err
	}
	theirs, theirSpec, theirErr := d.RPCClient.FindLocation(scope, spec, findInstruction, rules)
	if strings.HasPrefix(spec, "*") && len(theirs) == 1 && d.inOCaml(core.Addr(theirs[0].PC)) {
		return []api.Location{d.location(d.ocaml().Source(core.Addr(theirs[0].PC)))}, spec, nil
	}
	// Delve would put a breakpoint in OCaml code past the prologue.
	theirs = slices.DeleteFunc(theirs, func(loc api.Location) bool { return d.inOCaml(core.Addr(loc.PC)) })
	if len(theirs) == 1 && !isLine && findInstruction && !isPattern(spec) && spec[0] != '*' {
		if line, ok := d.pastPrologue(core.Addr(theirs[0].PC)); ok {
			return d.findLocation(scope, line, true, nil)
		}
	}
	if len(theirs) > 0 && !isPattern(spec) {
		return theirs, cmp.Or(theirSpec, spec), nil
	}
	ours, err := d.locate(spec)
	switch {
	case len(ours)+len(theirs) > 0:
		return append(ours, theirs...), spec, nil
	case theirErr != nil && (isLine || d.hasGo()):
		return nil, "", theirErr
	}
	return nil, "", err
}

// isOwnFunction reports whether a name means a function of the user's OCaml, even if C has
// one of that name too, as libm has log. The user's own C goes first, as a stub does.
func (d *Debugger) isOwnFunction(name string) bool {
	program := d.ocaml()
	s, isC := d.stop.Process.Lookup(name)
	if !isC || d.inOCaml(s.Addr) {
		return false
	}
	if file := program.Source(s.Addr).File; s.Module == d.stop.Process.Executable() && d.isAtHand(file) && !inRuntime(file) {
		return false
	}
	found, err := d.findFunction(program, name)
	return err == nil && d.isAtHand(program.Source(found[0].PC).File)
}

func (d *Debugger) isAtHand(file string) bool {
	_, found := d.findSource(file)
	return found
}

// pastPrologue returns the first line of the body of an unoptimised C function.
// Delve stops at its entry, where its arguments are not yet where DWARF says.
func (d *Debugger) pastPrologue(entry core.Addr) (spec string, ok bool) {
	const endbr64, pushAndSetFramePointer = "\xf3\x0f\x1e\xfa", "\x55\x48\x89\xe5"
	code, err := d.stop.Process.Bytes(entry, 8)
	lines := d.stop.Program.Lines(entry)
	if err != nil || !strings.HasPrefix(strings.TrimPrefix(string(code), endbr64), pushAndSetFramePointer) || len(lines) == 0 {
		return "", false
	}
	i := slices.IndexFunc(lines, func(l stack.Frame) bool { return l.Line > lines[0].Line && !l.Inlined })
	return fmt.Sprintf("%s:%d", lines[max(i, 0)].File, lines[max(i, 0)].Line), i > 0
}

func (d *Debugger) findGo() bool {
	functions, err := d.RPCClient.ListFunctions(`^runtime\.main$`, 0)
	return err == nil && len(functions) > 0
}

// relative spells out a line that is given as 12, +2 or -2 from f.
func relative(f stack.Frame, spec string, n int) string {
	if spec[0] == '+' || spec[0] == '-' {
		if n == 0 {
			return "*" + f.PC.String()
		}
		n += f.Line
	}
	return fmt.Sprintf("%s:%d", cmp.Or(f.File, noFile), n)
}

func splitLine(spec string) (file string, line int, ok bool) {
	i := strings.LastIndexByte(spec, ':')
	line, err := strconv.Atoi(spec[i+1:])
	return spec[:max(i, 0)], line, i > 0 && err == nil
}

func isOCamlFile(file string) bool {
	return slices.ContainsFunc([]string{".ml", ".mll", ".mly", ".re"}, func(ext string) bool { return strings.HasSuffix(file, ext) })
}

func isPattern(spec string) bool { return len(spec) > 1 && spec[0] == '/' && spec[len(spec)-1] == '/' }

// relocatable names pc in a way that holds wherever the program is loaded.
func (d *Debugger) relocatable(pc core.Addr) string {
	if s, ok := d.stop.Process.SymbolAt(pc); ok {
		return fmt.Sprintf("%s+%d", s.Name, pc-s.Addr)
	}
	return "*" + pc.String()
}

// locate finds spec without Delve's help. Only a pattern gives several
// locations, but one location may have several addresses.
func (d *Debugger) locate(spec string) ([]api.Location, error) {
	program := d.ocaml()
	if program == nil {
		return nil, errNoOCaml
	}
	var places []stack.Frame
	var err error
	if file, line, ok := splitLine(spec); ok {
		places, err = d.findLine(program, file, line)
	} else if c := parseCatch(spec); c != nil {
		return d.locateCatch(program, c)
	} else if isPattern(spec) {
		return d.locatePattern(program, spec[1:len(spec)-1])
	} else {
		places, err = d.findFunction(program, spec)
		if pc, ok := d.symbolic(spec); err != nil && ok {
			places, err = []stack.Frame{{PC: pc}}, nil
		}
	}
	if err != nil && len(program.Functions()) == 0 {
		return nil, errors.New("no function of native OCaml has a symbol here; if this is bytecode, build with ocamlopt")
	} else if err != nil {
		return nil, err
	}
	loc := d.location(program.Source(places[0].PC))
	if places[0].Line != 0 { // the place may be a copy inlined in another function
		loc.File, loc.Line = value.Safe(d.SourcePath(places[0].File)), places[0].Line
	}
	for _, p := range places[1:] {
		loc.PCs = append(loc.PCs, uint64(p.PC))
	}
	return []api.Location{loc}, nil
}

// symbolic reads an address written as a symbol, or as relocatable writes it.
func (d *Debugger) symbolic(spec string) (core.Addr, bool) {
	if digits, ok := strings.CutPrefix(spec, "*"); ok {
		n, err := strconv.ParseUint(digits, 0, 64)
		return core.Addr(n), err == nil
	}
	name, digits, _ := strings.Cut(spec, "+")
	offset, err := strconv.ParseInt(cmp.Or(digits, "0"), 0, 32)
	s, ok := d.stop.Process.Lookup(name)
	if ok && digits == "" && d.inOCaml(s.Addr) {
		return d.ocaml().Start(s.Addr), true
	}
	return s.Addr.Add(offset), ok && s.Kind == core.Func && err == nil
}

func (d *Debugger) locatePattern(program debuginfo.Program, pattern string) ([]api.Location, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	var locs []api.Location
	for _, f := range program.Functions() {
		if symbol, _ := d.stop.Process.SymbolAt(f.PC); re.MatchString(f.Function) || re.MatchString(symbol.Name) && strings.Contains(pattern, "caml") {
			locs = append(locs, d.location(program.Source(cmp.Or(program.Start(f.PC), f.PC))))
		}
	}
	if len(locs) == 0 {
		return nil, fmt.Errorf("no function matches /%s/", pattern)
	}
	return locs, nil
}
