package query

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/value"
)

func str(s string) value.Value { return value.StringFrom([]byte(s)) }

func group(f value.Form, s *value.Syntax, text string, parts ...value.Value) value.Value {
	children := make([]value.Child, len(parts))
	for i, part := range parts {
		children[i].Value = part
	}
	return value.Value{Form: f, Text: text}.With(s, children...)
}

func list(parts ...value.Value) value.Value {
	return group(value.SequenceForm, value.List, "", parts...)
}

func untyped(v value.Value) value.Value {
	v.Untyped = true
	return v
}

func variables() map[string]value.Value {
	one, two := value.Integer(1), value.Integer(2)
	pair := group(value.TupleForm, value.Tuple, "", one, value.Char('x'))
	fields := []value.Child{{Label: "count", Value: two}, {Label: "item", Value: str("tea")}}
	ring := value.Value{Form: value.TupleForm, Addr: 8}
	ring = ring.Indexed(value.Tuple, 1, func(int) value.Child { return value.Child{Value: ring} })
	return map[string]value.Value{
		"n": value.Integer(3), "big": value.Integer(math.MaxInt64), "x": value.Float(2.5), "missing": value.Float(math.NaN()),
		"ok": value.Bool(true), "nothing": value.Bool(false), "c": value.Char('\n'), "f'": one, "Unit.n": value.Integer(3),
		"s": str("a && (b"), "bytes": str("\x00\xff"), "who": str("bob"), "length": two, "pair": pair, "ring": ring,
		"colour": {Form: value.ConstructorForm, Text: "Red"},
		"opt":    group(value.OptionForm, value.Apply, "Some", list(one, two)),
		"token":  group(value.ConstructorForm, value.ApplyMany, "Op", value.Char('+'), two),
		"tag":    group(value.ConstructorForm, value.Apply, "`At", pair),
		"exn":    group(value.ConstructorForm, value.Apply, "Main.Sold_out", str("tea")),
		"order":  value.Value{Form: value.RecordForm}.With(value.Record, fields...),
		"inline": value.Value{Form: value.ConstructorForm, Text: "Line"}.With(value.Inline, fields...),
		"r":      value.Value{Form: value.BoxForm}.With(value.Record, value.Child{Label: "contents", Value: one}),
		"xs":     list(one, two, value.Integer(3)),
		"q":      untyped(group(value.SequenceForm, value.ApplyList, "Queue", untyped(one))),
		"zero":   untyped(value.Integer(0)),
		"block":  untyped(group(value.TupleForm, value.Apply, "Tag0", untyped(value.Integer('x')))),
		"single": untyped(list(untyped(one))),
		"table": group(value.MapForm, value.ApplyList, "Hashtbl",
			value.Binding(value.Tuple, str("ada"), one), value.Binding(value.Tuple, pair, two), value.Binding(value.Tuple, str("bob"), pair)),
	}
}

func lookUp(text string) (value.Value, error) {
	e, err := Parse(text)
	if err != nil {
		return value.Value{}, err
	}
	for n := len(e.Names); n > 0; n-- {
		if v, ok := variables()[strings.Join(e.Names[:n], ".")]; ok {
			return Follow(v, append(NameSteps(e.Names[n:]), e.Steps...), lookUp)
		}
	}
	return value.Value{}, errors.New("unknown " + text)
}

func holds(text string) (bool, error) {
	c, err := ParseCondition(text)
	if err != nil {
		return false, err
	}
	return c.Holds(lookUp)
}

func TestConditions(t *testing.T) {
	for text, want := range map[string]bool{
		"n = 3": true, "n==3": true, "n <> 3": false, "n != 4": true, "n >= 0x3": true, "n < -1": false, "n = Unit.n": true,
		"big > 9223372036854775806": true, "big = 9223372036854775807L": true, "big + 1 > big": true, "big < 9223372036854775808.": true,
		"x > 2": true, "x < infinity": true, "x > .5": true, "x = 25e-1": true, "missing = missing": false, "missing <> 1.": true, "missing >= 1.": false,
		"ok": true, "not ok": false, "not (n = 4)": true, "not n = 4": true, "nothing": false, "f' = 1 && c = '\\n'": true,
		`s = "a && (b"`: true, `s < "b"`: true, `bytes = "\x00\xff"`: true, `bytes = "\000\o377"`: true, `s = "a &&  (b"`: false,
		"colour = Red": true, "colour <> Blue": true, "opt = Some [1;2]": true, "opt = None": false,
		"n = 1 && n = 2 || ok": true, "n = 1 && (n = 2 || ok)": false, "(n = 3) && (ok)": true, "ok || unknown": true,

		"token = Op _": true, "token = Op ('+', _)": true, "token = Op ('-', _)": false, "Op (_, 2) = token": true, "token = Num _": false,
		"colour = (Green | Red)": true, "colour = Green | Blue": false, "opt = Some (1 :: _)": true, "opt = Some (_ :: [3])": false,
		"xs = _ :: _ :: [n]": true, "xs = []": false, "xs = [|1; 2; 3|]": true, "tag = `At (1, 'x')": true, "pair = (~a:1, ~b:'x')": true,
		`exn = Sold_out "tea"`: true, "exn = Main.Sold_out _": true, "exn = Other.Sold_out _": false,
		`order = {count = 2; item = "tea"}`: true, "order = {count = 3; _}": false, "inline = Line {count = 2}": true, "order = order": true,
		"r = {contents = 1}": true, "r = 1": true, "!r = 1": true, "r.contents = 1": true, "(!r) + 1 = 2": true,

		"n + 1 = 4": true, "n-1 = 2": true, "1 + n * 2 = 7": true, "(1 + n) * 2 = 8": true, "n mod 2 = 1": true, "-n / 2 = -1": true,
		"x *. 2. = 5": true, "n land 1 = 1": true, "1 lsl n = 8": true, "abs (1 - n) = 2": true, "float n / 2 = 1.5": true,
		"List.length xs = 3": true, "String.length s > length": true, "len(table) = 3": true, "length = 2": true, "fst pair = 1": true,

		"xs.[1] = 2": true, "xs.(n - 1) = 3": true, "s.[0] = 'a'": true, `table.{"ada"} = 1`: true, "table.{(1, 'x')} = 2": true,
		"table.{1, _} = 2": true, "table.{who}.(1) = 'x'": true, "table.ada = 1": true, `table.[0] = ("ada", 1)`: true, `order.{"count"} = 2`: true,

		"zero = None": true, "zero = []": true, "not zero": true, "zero = Some _": false, "block = Some 'x'": true, "block = Tag0 120": true,
		"q = Queue [1]": true, "q = Queue.of_seq (List.to_seq [2])": false, "single = (1, false)": true, "single = [1]": true,
	} {
		if got, err := holds(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}

func TestBadConditions(t *testing.T) {
	for text, want := range map[string]string{
		"": "compares", "n =": "column 4", "(n = 3": "brackets", "n = 3)": "brackets", `s = "a`: "does not end", "m = 1": "unknown m",
		"Unit.m = 1": "unknown Unit.m", "n = Red": "cannot compare", "n": "cannot compare", "colour < Red": "compares numbers",
		"zero = Red": "without a .cmt file", "n / 0 = 1": "division by zero", "s + 1 = 2": "two numbers", "length n = 1": "no length",
		"price order > 1": "only functions", "ring = ring": "too large", "order = {cuont = 1}": "it has count, item", "c = 'ab'": "a character",
		"xs.[3] = 1": "the length is 3", `table.{"eve"} = 1`: "not bound, among 3 keys", "table.{2.5} = 1": "another type",
		"xs.{1} = 1": "not a known map", "order.[0] = 1": "not a known collection", "xs.[s] = 1": "must be an integer", "1 lsl big = 0": "cannot shift",
		strings.Repeat("(", 5000): "limited", strings.Repeat("1 + ", 5000): "limited", strings.Repeat("a.{", 5000): "limited",
	} {
		if _, err := holds(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %s", text, err, want)
		}
	}
}

func TestOnlyWhatOtherValuesMayHaveIsAbsent(t *testing.T) {
	for text, want := range map[string]bool{"xs.[3]": true, `table.{"eve"}`: true, "token.count": true, "order.cuont": false, "n.[0]": false} {
		if _, err := lookUp(text); err == nil || errors.Is(err, ErrAbsent) != want {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestCheckRefusesWhatCanNeverMatch(t *testing.T) {
	of := func(name string, f value.Form, parts ...Part) *Type {
		return &Type{Name: name, Form: f, Parts: func() []Part { return parts }}
	}
	integer, char, text := of("int", value.IntegerForm), of("char", value.CharForm), of("string", value.StringForm)
	token := of("token", value.ConstructorForm,
		Part{"Eof", of("", value.TupleForm)}, Part{"Op", of("", value.TupleForm, Part{Type: char}, Part{Type: integer})},
		Part{"Name", of("", value.TupleForm, Part{Type: text})}, Part{"At", of("", value.RecordForm, Part{"line", integer})})
	types := map[string]*Type{
		"n": integer, "t": token, "poly": nil, "r": of("int ref", value.BoxForm, Part{"contents", integer}),
		"order": of("order", value.RecordForm, Part{"item", text}, Part{"tokens", of("token list", value.SequenceForm, Part{Type: token})}),
		"table": of("table", value.MapForm, Part{Type: text}, Part{Type: token}),
	}
	scope := func(names []string) (*Type, []string, error) {
		t, ok := types[names[0]]
		if !ok {
			return nil, nil, fmt.Errorf("unknown %s", names[0])
		}
		return t, names[1:], nil
	}
	for text, want := range map[string]string{
		"n + 1 > 2.5 && not (t = Eof)": "", "t = Op _ | Name \"a\"": "", "t = Op ('+', n)": "", "t = At {line = 1}": "", "poly = Any 3": "",
		"order.tokens = Eof :: _": "", "length order.tokens > !r": "", "r = {contents = 1}": "", `table.{order.item} = Eof`: "", "t.line = 1": "",

		"m = 1": "unknown m", "n = 1 || t = Name m": "unknown m", "n": "never match", `n = "1"`: "never match", "n = Eof": "never match",
		"t = Eor": "it has Eof, Op", "t = Op": "write Op _", "t = Eof 1": "no argument", "t = Op (1, _)": "never match", "t = Op (_, _, _)": "never match",
		"t = At {lin = 1}": "no field lin", "order.itme = 1": "no field itme", "order.tokens = [Eor]": "no constructor", "t < 1": "compares numbers",
		"table.{1} = _": "never match", "n.{1} = _": "not a map", "length n > 1": "no length", "order.item + 1 = 2": "never match", "n.x = 1": "no field",
	} {
		c, err := ParseCondition(text)
		if err == nil {
			err = c.Check(scope)
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

// FuzzCondition checks that a condition and its negation never agree.
func FuzzCondition(f *testing.F) {
	for _, seed := range []string{`n > 2 && s = "a\"b"`, "not (c = '\\'' || ok)", "opt = Some [1; 2]", "% 3", "c < '", "table.{1, _} = xs.[n - 2]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		plain, err := holds(text)
		if negated, negatedErr := holds("not (" + text + ")"); err == nil && negatedErr == nil && negated == plain {
			t.Errorf("%q and its negation are both %v", text, plain)
		}
	})
}
