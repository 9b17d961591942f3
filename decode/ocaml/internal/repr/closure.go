package repr

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
)

const mostArguments = 256

// A Closure is a function and the values that it captured.
type Closure struct {
	Block Block     // the whole block, which mutually recursive functions share
	Code  core.Addr // the function's own code, not a currying stub
	Arity int       // negative if tupled; 0 in bytecode, which does not record it
	Env   int       // index in Block of the first captured value
}

// Closure reads the closure b, which has the closure tag or the infix tag.
func (r *Reader) Closure(b Block) (Closure, error) {
	outer, err := r.Enclosing(b)
	if err != nil {
		return Closure{}, err
	}
	c := Closure{Block: outer}
	at := int(b.Addr-outer.Addr) / WordSize
	c.Arity, err = r.arity(outer, at)
	if err != nil {
		return c, err
	}
	code, err := r.Field(outer, at+r.functionWords(c.Arity)/3*2)
	if err != nil {
		return c, fmt.Errorf("a closure of arity %d with only %d words", c.Arity, outer.Wosize()-at)
	}
	c.Code = code.Addr()
	// Bytecode is data to the machine.
	if m, ok := r.MappingAt(c.Code); !ok || !r.Bytecode && m.Perm&core.Exec == 0 {
		return c, fmt.Errorf("a closure whose code pointer %v is not to code", c.Code)
	}
	c.Env, err = r.EnvStart(outer)
	return c, err
}

// arity returns that of the function that starts at field at.
func (r *Reader) arity(b Block, at int) (int, error) {
	if r.Bytecode {
		return 0, nil
	}
	info, err := r.Field(b, at+1)
	if err != nil || !info.IsInt() {
		return 0, fmt.Errorf("a closure with the bad info word %#x", uint64(info))
	}
	return r.arityIn(info), nil
}

func (r *Reader) arityIn(info Word) int {
	if r.AtLeast(4, 12) {
		return int(int8(info >> 56))
	}
	return int(info.Int())
}

// A Member is one of the functions that share a native closure.
type Member struct {
	Code  core.Addr
	Arity int // negative if tupled
	Start int // the field that a pointer to it points to
}

// Arguments returns how many the function takes before its closure.
func (m Member) Arguments() int { return max(m.Arity, -m.Arity) }

// Members returns the functions of a native closure that has some words, and the index of its
// first captured value.
func (r *Reader) Members(words []Word) (members []Member, env int) {
	for at := 0; at+1 < len(words) && words[at+1].IsInt(); at = env + 1 {
		arity := r.arityIn(words[at+1])
		env = at + r.functionWords(arity)
		if env > len(words) {
			return nil, 0
		}
		members = append(members, Member{words[at+r.functionWords(arity)/3*2].Addr(), arity, at})
		if env == len(words) || Header(words[env]).Tag() != InfixTag || Header(words[env]).Wosize() != env+1 {
			break
		}
	}
	return members, env
}

// functionWords counts the words that describe one function of a closure: the
// code, then the info word, then the direct entry point if the code is a stub.
func (r *Reader) functionWords(arity int) int {
	switch {
	case r.Bytecode && !r.AtLeast(4, 12):
		return 1
	case arity == 0 || arity == 1:
		return 2
	}
	return 3
}

// EnvStart returns the index of the first captured value in a block with the
// closure tag. The collector scans from there.
func (r *Reader) EnvStart(b Block) (int, error) {
	if r.AtLeast(4, 12) {
		info, err := r.Field(b, 1)
		start := int(info << 8 >> 9)
		if err != nil || !info.IsInt() || start < 2 || start > b.Wosize() {
			return 0, fmt.Errorf("a closure of %d words with the bad info word %#x", b.Wosize(), uint64(info))
		}
		return start, nil
	}
	// No word records it, so step over the functions. Each after the first
	// follows an infix header that holds its own offset.
	for at := 0; ; at++ {
		arity, err := r.arity(b, at)
		if err != nil {
			return 0, err
		}
		at += r.functionWords(arity)
		next, err := r.Field(b, at)
		if h := Header(next); err != nil || h.Tag() != InfixTag || h.Wosize() != at+1 {
			return min(at, b.Wosize()), nil
		}
	}
}

// Partial returns, if c is a partial application, the function applied
// and the arguments given so far, in order.
func (r *Reader) Partial(c Closure) (function Word, args []Word, ok bool) {
	if r.Bytecode {
		return r.restart(c)
	}
	first, err := r.Field(c.Block, 0)
	if err != nil {
		return 0, nil, false
	}
	// The stub caml_curryN_K waits for the argument after the first K of N.
	stub, _ := r.SymbolAt(first.Addr())
	rest, curried := strings.CutPrefix(stub.Name, "caml_curry")
	_, given, _ := strings.Cut(rest, "_")
	n, err := strconv.Atoi(given)
	if !curried || err != nil || n < 1 || n > mostArguments {
		return 0, nil, false
	}
	args = make([]Word, n)
	for b := c.Block; ; {
		n--
		args[n], err = r.Field(b, b.Wosize()-2)
		if err != nil {
			return 0, nil, false
		}
		function, err = r.Field(b, b.Wosize()-1)
		if err != nil || n == 0 {
			return function, args, err == nil
		}
		b, err = r.Block(function.Addr())
		if err != nil || b.Tag() != ClosureTag {
			return 0, nil, false
		}
	}
}

// restart recognises a bytecode partial application. Its code is the RESTART
// instruction that precedes the function, which is the first value it captured.
func (r *Reader) restart(c Closure) (function Word, args []Word, ok bool) {
	const instructionSize = 4
	function, err := r.Field(c.Block, c.Env)
	if err != nil || function.IsInt() || c.Block.Wosize()-c.Env > mostArguments {
		return 0, nil, false
	}
	if code, err := r.Word(function.Addr()); err != nil || core.Addr(code) != c.Code+instructionSize {
		return 0, nil, false
	}
	for i := c.Env + 1; i < c.Block.Wosize(); i++ {
		arg, err := r.Field(c.Block, i)
		if err != nil {
			return 0, nil, false
		}
		args = append(args, arg)
	}
	return function, args, len(args) > 0
}
