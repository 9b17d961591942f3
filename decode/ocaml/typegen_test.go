package ocaml_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/internal/fixture"
)

// A sort is a random OCaml type, and a maker of random values of it. The maker's
// argument says how much deeper a recursive value may go.
type sort struct {
	name  string
	value func(fuel int) string
}

// A generator writes an OCaml unit of random declarations.
type generator struct {
	*rand.Rand
	compiler fixture.Compiler
	source   strings.Builder
	declared []func(arg sort) sort // each takes one parameter
	names    int
}

func (g *generator) fresh(prefix string) string {
	g.names++
	return prefix + strconv.Itoa(g.names)
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) text() string {
	var b strings.Builder
	for range g.IntN(12) {
		b.WriteString(pick(g, fmt.Sprintf("\\%03d", g.IntN(256)), "a", " ", "é", "(*", `\"`))
	}
	return `"` + b.String() + `"`
}

func (g *generator) float() sort {
	return sort{"float", func(int) string {
		exact := strconv.FormatFloat(g.NormFloat64()*math.Pow(10, float64(g.IntN(60)-30)), 'x', -1, 64)
		return "(" + pick(g, exact, exact, exact, "-0.", "3.", "nan", "neg_infinity", "max_float", "5e-324") + ")"
	}}
}

func (g *generator) scalar() sort {
	integer := func(name, format string, bits int) sort {
		return sort{name, func(int) string { return fmt.Sprintf(format, int64(g.Uint64())>>(64-1-g.IntN(bits))) }}
	}
	return pick(g, g.float(), g.float(),
		integer("int", "(%d)", 63), integer("int32", "(%dl)", 32), integer("int64", "(%dL)", 64), integer("nativeint", "(%dn)", 64),
		sort{"char", func(int) string { return fmt.Sprintf("'\\%03d'", pick(g, g.IntN(256), '\'', '"', '\\')) }},
		sort{"bool", func(int) string { return pick(g, "true", "false") }},
		sort{"unit", func(int) string { return "()" }},
		sort{"string", func(int) string { return g.text() }},
		sort{"bytes", func(int) string { return "(Bytes.of_string " + g.text() + ")" }},
	)
}

func (g *generator) several(s sort, fuel int) string {
	var values []string
	for range g.IntN(4) * min(max(fuel, 0), 1) {
		values = append(values, s.value(fuel-1))
	}
	return strings.Join(values, "; ")
}

// A scheme is a type expression in which a declaration's parameter may occur.
type scheme func(param sort) sort

func (g *generator) scheme(depth int) scheme {
	if depth == 0 {
		s := g.scalar()
		return pick[scheme](g, func(param sort) sort { return param }, func(sort) sort { return s }, func(sort) sort { return s })
	}
	first, second := g.scheme(depth-1), g.scheme(g.IntN(depth))
	shapes := g.shapes()
	if len(g.declared) > 0 {
		named := pick(g, g.declared...)
		for range 5 {
			shapes = append(shapes, func(a, _ sort) sort { return named(a) })
		}
	}
	shape := pick(g, shapes...)
	return func(param sort) sort { return shape(first(param), second(param)) }
}

// shapes returns the built-in ways to make a type of two others.
func (g *generator) shapes() []func(a, b sort) sort {
	of := func(format string, a, b sort, value func(fuel int) string) sort {
		return sort{strings.NewReplacer("$a", a.name, "$b", b.name).Replace(format), value}
	}
	either := func(left, right string, a, b sort) func(int) string {
		return func(n int) string {
			if g.IntN(2) == 0 {
				return "(" + left + " " + a.value(n-1) + ")"
			}
			return "(" + right + " " + b.value(n-1) + ")"
		}
	}
	tag, label, array, cell, makeCell := g.fresh("`Tag"), "", "array", "ref", "ref"
	if g.compiler.AtLeast(5, 4) {
		label, array = pick(g, "", "x"), pick(g, "array", "iarray")
	}
	if g.compiler.AtLeast(4, 12) && g.IntN(2) == 0 {
		cell, makeCell = "Atomic.t", "Atomic.make"
	}
	return []func(a, b sort) sort{
		func(a, b sort) sort {
			return of("$a list", a, b, func(n int) string { return "[" + g.several(a, n) + "]" })
		},
		func(a, b sort) sort {
			return of("$a "+array, a, b, func(n int) string { return "([|" + g.several(a, n) + "|] : _ " + array + ")" })
		},
		func(a, b sort) sort {
			return of("$a "+cell, a, b, func(n int) string { return "(" + makeCell + " " + a.value(n) + ")" })
		},
		func(a, b sort) sort { return of("($a, $b) result", a, b, either("Ok", "Error", a, b)) },
		func(a, b sort) sort {
			return of("$a option", a, b, either("Some", "None", a, sort{value: func(int) string { return "" }}))
		},
		func(a, b sort) sort {
			return of("[ "+tag+" of $a | `b of $b | `C ]", a, b, func(n int) string { return pick(g, either(tag, "`b", a, b)(n), "`C") })
		},
		func(a, b sort) sort {
			if label == "" {
				return of("($a * $b)", a, b, func(n int) string { return "(" + a.value(n-1) + ", " + b.value(n-1) + ")" })
			}
			return of("(x:$a * $b)", a, b, func(n int) string { return "(~x:" + a.value(n-1) + ", " + b.value(n-1) + ")" })
		},
	}
}

// product returns from one to most fields, as a record or as a constructor's arguments.
func (g *generator) product(record bool, most int, field func() scheme) scheme {
	var labels, prefixes, suffixes []string
	var fields []scheme
	for range 1 + g.IntN(most) {
		prefix, suffix := "", ""
		if record && most > 1 && g.IntN(3) == 0 {
			prefix = "mutable "
			if g.compiler.AtLeast(5, 4) {
				suffix = pick(g, "", " [@atomic]")
			}
		}
		labels, fields = append(labels, g.fresh("f")), append(fields, field())
		prefixes, suffixes = append(prefixes, prefix), append(suffixes, suffix)
	}
	join := func(param sort, part func(i int, s sort) string, separator string) string {
		parts := make([]string, len(fields))
		for i, f := range fields {
			parts[i] = part(i, f(param))
		}
		return strings.Join(parts, separator)
	}
	return func(param sort) sort {
		if !record {
			return sort{join(param, func(_ int, s sort) string { return s.name }, " * "), func(n int) string {
				return "(" + join(param, func(_ int, s sort) string { return s.value(n - 1) }, ", ") + ")"
			}}
		}
		declared := join(param, func(i int, s sort) string { return prefixes[i] + labels[i] + " : " + s.name + suffixes[i] }, "; ")
		return sort{"{ " + declared + " }", func(n int) string {
			return "{" + join(param, func(i int, s sort) string { return labels[i] + " = " + s.value(n-1) }, "; ") + "}"
		}}
	}
}

// variant returns constructors, of which the first is constant if there are several.
func (g *generator) variant(count, most int, field func() scheme) scheme {
	names, arguments := make([]string, count), make([]scheme, count)
	for i := range count {
		names[i] = g.fresh("C")
		if count == 1 || i > 0 && g.IntN(4) > 0 {
			arguments[i] = g.product(g.IntN(3) == 0, most, field)
		}
	}
	return func(param sort) sort {
		var text string
		for i, name := range names {
			text += " | " + name
			if arguments[i] != nil {
				text += " of " + arguments[i](param).name
			}
		}
		return sort{text, func(fuel int) string {
			i := g.IntN(count) * min(max(fuel, 0), 1)
			if arguments[i] == nil {
				return names[i]
			}
			return "(" + names[i] + " " + arguments[i](param).value(fuel) + ")"
		}}
	}
}

// declare adds a type with one parameter.
func (g *generator) declare() {
	name, operator, attribute := g.fresh("t"), "=", ""
	var body scheme
	self := func(param sort) sort {
		return sort{param.name + " " + name, func(fuel int) string { return body(param).value(fuel) }}
	}
	field := func() scheme { return g.scheme(g.IntN(3)) }
	recursive := func() scheme { return pick(g, field(), field(), self) }
	floats := func() scheme { return func(sort) sort { return g.float() } }
	switch g.IntN(8) {
	case 0:
		body = field()
	case 1:
		body = g.product(true, 4, pick(g, field, field, floats))
	case 2:
		body, attribute = g.product(true, 1, pick(g, field, floats)), " [@@unboxed]"
	case 3:
		body, attribute = g.variant(1, 1, pick(g, field, floats)), " [@@unboxed]"
	case 4:
		body, operator = g.variant(2+g.IntN(3), 3, recursive), "= .. type 'a "+name+" +="
	default:
		body = g.variant(2+g.IntN(5), 3, recursive)
	}
	fmt.Fprintf(&g.source, "type 'a %s %s %s%s\n", name, operator, body(sort{name: "'a"}).name, attribute)
	g.declared = append(g.declared, self)
}

// A sample is a generated value, its type, and a function that makes it comparable.
type sample struct{ name, typ, view string }

// sample adds a value. Containers and lazy values have many representations, so
// they are compared by their contents.
func (g *generator) sample() sample {
	const fuel = 4
	s, v := g.scheme(1+g.IntN(3))(g.scalar()), sample{name: g.fresh("v"), view: "Fun.id"}
	bindings := fmt.Sprintf("(List.to_seq (List.mapi (fun i x -> string_of_int i, x) [%s]))", g.several(s, fuel))
	text := s.value(fuel)
	v.typ = s.name
	switch g.IntN(16) {
	case 0:
		v.typ, v.view, text = s.name+" Names.t", "Names.bindings", "Names.of_seq "+bindings
	case 1:
		v.typ, text = "(string, "+s.name+") Hashtbl.t", "Hashtbl.of_seq "+bindings
		v.view = "(fun h -> Names.bindings (Names.of_seq (Hashtbl.to_seq h)))"
	case 2:
		module := pick(g, "Queue", "Stack")
		v.typ, text = "(string * "+s.name+") "+module+".t", module+".of_seq "+bindings
		v.view = "(fun c -> List.of_seq (" + module + ".to_seq c))"
	case 3:
		v.typ, v.view, text = s.name+" lazy_t", "Lazy.force", "Lazy.from_val "+text
	}
	fmt.Fprintf(&g.source, "let %s : %s = %s\n", v.name, v.typ, text)
	return v
}
