package repr

import (
	"strconv"
	"strings"
)

// duneWrapper starts the name of each unit of an executable that dune builds.
const duneWrapper = "Dune__exe__"

// Demangle returns the OCaml name for a symbol of compiled OCaml, without the
// compiler's stamp: "Lib.Mod.>>=" for camlLib__Mod.$3e$3e$3d_12. It reports
// false for any other symbol.
func Demangle(symbol string) (string, bool) {
	s := ParseSymbol(symbol)
	return s.String(), s.Unit != ""
}

// Unnamed stands for the name of a function that a stripped program does not record.
const Unnamed = "?"

// DefinedName returns what a symbol calls a definition that backtraces call
// "Server.run.(fun)" or "Server.conn#close". It returns "" for a unit's name.
func DefinedName(definition string) string {
	if i := strings.LastIndex(definition, ".("); i >= 0 && strings.HasSuffix(definition, ")") {
		return definition[i+2 : len(definition)-1] // fun, or an operator, which may hold dots
	}
	dot := strings.LastIndexByte(definition, '.')
	if dot < 0 {
		return ""
	}
	if _, method, ok := strings.Cut(definition[dot:], "#"); ok {
		return "method_" + method
	}
	return definition[dot+1:]
}

// A Symbol is the parts of a symbol of compiled OCaml.
type Symbol struct {
	Unit  string // as the compiler knows it; empty for any other symbol
	Name  string // empty for the unit's block, and "fun" for an anonymous function
	Stamp int
}

// String returns the name as [Demangle] does.
func (s Symbol) String() string {
	if s.Name == "" {
		return UnitName(s.Unit)
	}
	return UnitName(s.Unit) + "." + s.Name
}

// ParseSymbol takes a symbol apart.
func ParseSymbol(symbol string) Symbol {
	name, ok := strings.CutPrefix(symbol, "caml")
	if !ok || name == "" || name[0] < 'A' || name[0] > 'Z' {
		return Symbol{}
	}
	// From 5.1 a dot ends the unit. Before, the first part that is not a module's name starts the function.
	unit, function, found := strings.Cut(name, ".")
	if !found {
		unit, function = splitUnit(name)
	}
	for found && function != "" && 'A' <= function[0] && function[0] <= 'Z' { // the member of a pack
		member, rest, more := strings.Cut(function, ".")
		found = more
		if found {
			unit, function = unit+"."+member, rest
		}
	}
	s := Symbol{Unit: unit}
	if i := strings.LastIndexByte(function, '_'); i > 0 && strings.Trim(function[i+1:], "0123456789") == "" {
		s.Stamp, _ = strconv.Atoi(function[i+1:]) // 0 if there is none
		function = function[:i]
	}
	s.Name = unescape(function)
	return s
}

func splitUnit(name string) (unit, function string) {
	const separator = "__"
	from := 0
	if strings.HasPrefix(name, duneWrapper) {
		from = len(duneWrapper)
	} else if rest, ok := strings.CutPrefix(name, "Stdlib__"); ok && strings.Contains(rest, separator) {
		from = len(name) - len(rest) // until 4.13 its units were not capitalised
	}
	for {
		i := strings.Index(name[from:], separator)
		if i < 0 {
			return name, ""
		}
		from += i + len(separator)
		if from == len(name) || name[from] < 'A' || name[from] > 'Z' {
			return name[:from-len(separator)], name[from:]
		}
	}
}

// UnitName returns a compilation unit's name as it is written in source:
// Mylib.Server for dune's Mylib__Server, and Main for Dune__exe__Main.
func UnitName(unit string) string {
	parts := strings.Split(strings.TrimPrefix(unit, duneWrapper), "__")
	for i, part := range parts {
		if part == "" {
			return unit // dune's alias module, as in Mylib__
		}
		parts[i] = strings.ToUpper(part[:1]) + part[1:]
	}
	return strings.Join(parts, ".")
}

// unescape undoes the $xx escapes of operators and primes.
func unescape(name string) string {
	var out []byte
	for i := 0; i < len(name); i++ {
		c := name[i]
		if c == '$' && i+2 < len(name) {
			if code, err := strconv.ParseUint(name[i+1:i+3], 16, 8); err == nil {
				c = byte(code)
				i += 2
			}
		}
		out = append(out, c)
	}
	return string(out)
}
