package debugger

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// plain drops from a name what can be written in two ways: dune's __, a method's #, and an operator's brackets.
func plain(name string) string {
	for _, r := range [][2]string{{"__", "."}, {"#", "."}, {"(", ""}, {")", ""}} {
		name = strings.ReplaceAll(name, r[0], r[1])
	}
	return name
}

// names reports whether short is full, with or without its leading modules.
func names(short, full string) bool { return strings.HasSuffix("."+plain(full), "."+plain(short)) }

// findFunction returns the functions called name. Several share a name when
// one shadows another, or when they are in submodules: symbols leave those out.
func (d *Debugger) findFunction(program debuginfo.Program, name string) ([]stack.Frame, error) {
	if name == "" || strings.ContainsFunc(name, unicode.IsSpace) {
		return nil, fmt.Errorf("%q is no function or FILE:LINE", name)
	}
	tests := []func(string) bool{
		func(full string) bool { return plain(full) == plain(name) },
		func(full string) bool { return names(name, full) },
	}
	exact, parts := len(tests), strings.Split(name, ".")
	for n := len(parts) - 2; n > 0; n-- {
		outer := strings.Join(parts[:n], ".") + "." + parts[len(parts)-1]
		tests = append(tests, func(full string) bool { return names(outer, full) })
	}
	for i, test := range tests {
		fails := func(f stack.Frame) bool { return !test(f.Function) }
		found := slices.DeleteFunc(slices.Clone(program.Functions()), fails)
		if len(found) == 0 && i < exact {
			found = slices.DeleteFunc(program.Definitions(name), fails)
			found = slices.CompactFunc(found, func(a, b stack.Frame) bool { return a.PC == b.PC })
		}
		// The user's own, whose sources are at hand, go before those of libraries.
		own := slices.DeleteFunc(slices.Clone(found), func(f stack.Frame) bool { return !d.isAtHand(program.Source(f.PC).File) })
		switch distinct := functionNames(found); {
		case len(distinct) == 1:
			return starts(program, found), nil
		case len(functionNames(own)) == 1:
			return starts(program, own), nil
		case len(distinct) > 1:
			return nil, fmt.Errorf("%s is ambiguous: %s", name, strings.Join(distinct[:min(len(distinct), 10)], ", "))
		}
	}
	if near := program.Suggest(name, functionNames(program.Functions())); near != "" {
		return nil, fmt.Errorf("no function %s%s", name, value.Safe(near))
	}
	return nil, fmt.Errorf("no function %s; `funcs PATTERN` lists them. For a function with no code of its own, give FILE:LINE", name)
}

// starts returns where a breakpoint belongs in each function.
func starts(program debuginfo.Program, functions []stack.Frame) []stack.Frame {
	list := make([]stack.Frame, len(functions))
	for i, f := range functions {
		list[i].PC = cmp.Or(program.Start(f.PC), f.PC)
	}
	return list
}

// noteInlining warns of the calls that a breakpoint at the start of a function will miss.
func (d *Debugger) noteInlining(program debuginfo.Program, start core.Addr) {
	type line struct {
		file string
		n    int
	}
	own := map[line]bool{}
	for _, l := range program.Lines(start) {
		own[line{l.File, l.Line}] = own[line{l.File, l.Line}] || !l.Inlined
	}
	for _, caller := range program.Functions() {
		for _, l := range program.Lines(caller.PC) {
			// A unit's top level spans its file, so nothing marks what was inlined there.
			if own[line{l.File, l.Line}] && (l.Inlined || strings.HasSuffix(caller.Function, ".entry")) && program.Start(caller.PC) != start {
				d.config.Options.Observer.Notef("%s is inlined in %s, where only a breakpoint at %s:%d stops; [@inline never] prevents that",
					value.Safe(program.Source(start).Function), value.Safe(caller.Function), value.Safe(path.Base(l.File)), l.Line)
				return
			}
		}
	}
}

func functionNames(functions []stack.Frame) []string {
	list := make([]string, len(functions))
	for i, f := range functions {
		list[i] = value.Safe(f.Function)
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// ListFunctions lists functions by their OCaml names, for `funcs` and completion.
func (d *Debugger) ListFunctions(filter string, follow int) ([]string, error) {
	list, err := d.RPCClient.ListFunctions(filter, follow)
	program := d.ocaml()
	if err != nil || program == nil {
		return list, err
	}
	re, err := regexp.Compile(filter)
	if err != nil {
		return nil, err
	}
	mangled := regexp.MustCompile(`^caml[A-Z]`)
	list = slices.DeleteFunc(list, mangled.MatchString)
	ours := slices.DeleteFunc(functionNames(program.Functions()), func(name string) bool { return !re.MatchString(name) })
	return append(ours, list...), nil
}
