package stripped

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/internal/x86"
)

// anonymous ends the name that the frame tables give an anonymous function.
const anonymous = ".(fun)"

// nameOCamlFunctions gives each function a symbol as the compiler would, but for the stamp.
func (s *search) nameOCamlFunctions() {
	entries := s.mainProgram().callees()
	for _, u := range s.units {
		own := s.within(u.code)
		names := s.definitions(own)
		for _, f := range own {
			name := escape(cmp.Or(repr.DefinedName(names[f]), repr.Unnamed))
			if slices.Contains(entries, f) {
				name = "entry"
			}
			s.name(f, "caml%s.%s", u.name, name)
		}
	}
	s.nameStartupFunctions()
}

// definitions returns, for the functions of one unit, names such as Server.run.loop.
//
// Calls bear the name of the definition that they are in. A lazy value or a partial
// application is a function too, but no definition, so it shares that name. And the
// allocation of a closure bears the name of the closure's function.
func (s *search) definitions(own functions) map[*function]string {
	byName := map[string]functions{}
	for _, f := range own {
		name, allocatesOnly := s.ShortestCaller(f.start, f.end)
		if name != "" && (!allocatesOnly || both(s.holding(f.decode().pointers...), own) == nil) {
			byName[name] = append(byName[name], f)
		}
	}
	names := map[*function]string{}
	for name, sharing := range byName {
		if len(sharing) == 1 || strings.HasSuffix(name, anonymous) {
			for _, f := range sharing {
				names[f] = name
			}
		} else if outer := without(sharing, s.holding(sharing.pointers()...)...); len(outer) == 1 {
			names[outer[0]] = name
		}
	}
	return names
}

// escape spells a name as in a symbol.
func escape(name string) string {
	var escaped strings.Builder
	for _, c := range []byte(name) {
		if c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' {
			escaped.WriteByte(c)
		} else {
			fmt.Fprintf(&escaped, "$%02x", c)
		}
	}
	if strings.HasSuffix(strings.TrimRight(name, "0123456789"), "_") {
		escaped.WriteByte('_') // or its end would be taken for a stamp
	}
	return escaped.String()
}

// mainProgram returns caml_program, which runs the top level of each unit.
func (s *search) mainProgram() functions {
	return both(s.holding(s.holding(s.systemCalls[0]).pointers()...), s.within(s.startup.code))
}

// nameStartupFunctions names the functions that the linker writes for partial and over-application.
func (s *search) nameStartupFunctions() {
	all := without(s.within(s.startup.code), s.function("caml_program", s.mainProgram())...)
	mentioned := s.holding(all.pointers()...)
	for _, f := range without(all, mentioned...) {
		if arity := f.appliedArity(); arity != "" {
			s.name(f, "caml_apply%s", arity)
		}
		// Each step of caml_curryN makes a closure of the next, and of a shortcut that takes all the rest.
		var steps, shortcuts []functions
		for next := s.holding(f.pointers...); len(next) > 0 && len(steps) < len(all); next = s.holding(next[0].decode().pointers...) {
			steps, shortcuts = append(steps, next[:1]), append(shortcuts, next[1:])
		}
		curry := "caml_curry" + strconv.Itoa(len(steps)+1)
		for i := range steps {
			s.function(fmt.Sprintf("%s_%d", curry, i+1), steps[i])
			s.function(fmt.Sprintf("%s_%d_app", curry, i+1), shortcuts[i])
		}
		if steps != nil {
			s.name(f, "%s", curry)
		}
	}
}

// appliedArity returns the N of caml_applyN, or "" for another function. Its
// first branch on a value compares the arity of a closure with N.
func (f *function) appliedArity() string {
	const arityShift, within = x86asm.Imm(56), 10
	var previous x86.Inst
	n := 0
	for inst := range f.instructions {
		arity, ok := inst.Args[1].(x86asm.Imm)
		if ok && inst.Op == x86asm.CMP && previous.Op == x86asm.SAR && previous.Args[1] == arityShift {
			return strconv.Itoa(int(arity))
		}
		previous = inst
		n++
		if n == within {
			break
		}
	}
	return ""
}
