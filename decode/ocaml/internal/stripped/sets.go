package stripped

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
)

// The rules that find things are written with ordered sets of addresses and of
// functions. An empty set gives an empty one, so a rule needs no checks on the way.
type (
	addrs     []core.Addr
	functions []*function
)

func add[S ~[]E, E comparable](set S, items ...E) S {
	for _, item := range items {
		if !slices.Contains(set, item) {
			set = append(set, item)
		}
	}
	return set
}

func filter[S ~[]E, E any](set S, keep func(E) bool) (kept S) {
	for _, item := range set {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func first[S ~[]E, E any](set S) S { return slices.Clip(set[:min(1, len(set))]) }

func both[S ~[]E, E comparable](a, b S) S {
	return filter(a, func(item E) bool { return slices.Contains(b, item) })
}

func without[S ~[]E, E comparable](set S, unwanted ...E) S {
	return filter(set, func(item E) bool { return !slices.Contains(unwanted, item) })
}

func (fs functions) where(keep func(*function) bool) functions {
	return filter(fs, func(f *function) bool { return keep(f.decode()) })
}

// saying returns those that mention a string which starts with text.
func (fs functions) saying(text string) functions {
	return fs.where(func(f *function) bool {
		return slices.ContainsFunc(f.texts, func(s string) bool { return strings.HasPrefix(s, text) })
	})
}

// using returns those that mention a variable.
func (fs functions) using(a core.Addr) functions {
	return fs.where(func(f *function) bool { return slices.Contains(f.variables, a) })
}

// calling returns those that call or jump into one of the targets.
func (fs functions) calling(targets functions) functions {
	return fs.where(func(f *function) bool {
		return slices.ContainsFunc(f.calls, func(c call) bool {
			return slices.ContainsFunc(targets, func(target *function) bool { return target.contains(c.target) })
		})
	})
}

func (fs functions) collect(part func(*function) addrs) (all addrs) {
	for _, f := range fs {
		all = add(all, part(f.decode())...)
	}
	return all
}

func (fs functions) variables() addrs {
	return fs.collect(func(f *function) addrs { return f.variables })
}

func (fs functions) hooks() addrs { return fs.collect(func(f *function) addrs { return f.hooks }) }
func (fs functions) pointers() addrs {
	return fs.collect(func(f *function) addrs { return f.pointers })
}

// fromCalls returns what pick takes from each call, unless that is 0.
func (fs functions) fromCalls(pick func(call) core.Addr) addrs {
	return without(fs.collect(func(f *function) (picked addrs) {
		for _, c := range f.calls {
			picked = append(picked, pick(c))
		}
		return picked
	}), 0)
}

func (fs functions) callees() functions {
	if len(fs) == 0 {
		return nil
	}
	return fs[0].listing.holding(fs.fromCalls(func(c call) core.Addr { return c.target })...)
}

// firstArguments returns the variables that are passed first in a call, as a lock is.
func (fs functions) firstArguments() addrs {
	return both(fs.fromCalls(func(c call) core.Addr { return c.args[0] }), fs.variables())
}
