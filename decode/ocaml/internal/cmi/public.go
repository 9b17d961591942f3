package cmi

import (
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// publicTypes maps types as a library's own source has them to the built-in types that stand
// for them everywhere else. Lwt casts between the two. The further parameters of its own
// types claim a state, which does not last.
var publicTypes = map[string]string{
	"Lwt.Main_internal_types.promise":   "Lwt.t",
	"Lwt.Main_internal_types.state":     "Lwt.promise_state",
	"Lwt.Main_internal_types.callbacks": "Lwt.callbacks",
	"Lwt.Public_types.t":                "Lwt.t",
	"Lwt.Public_types.u":                "Lwt.t",
	"Map.Make.t":                        "Map.t",
	"Set.Make.t":                        "Set.t",
	"Hashtbl.t":                         "Hashtbl.t",
	"Hashtbl.bucketlist":                "Hashtbl.bucketlist",
	"Queue.t":                           "Queue.t",
	"Queue.cell":                        "Queue.cell",
	"Stack.t":                           "Stack.t",
}

// makePublic replaces the declaration of a named type by the built-in one, if it has one.
// The key of a Map or Set is the implicit parameter that its functor gives it.
func (c converter) makePublic(t *types.Type) {
	name, ok := publicTypes[t.Decl.Name]
	if !ok || !c.inStandardSource() {
		return
	}
	public, args := c.lib.env.Builtin(name), slices.Concat(t.Decl.Implicit, t.Args)
	if len(args) >= public.Arity {
		t.Decl, t.Args = public, args[:public.Arity]
	}
}

// inStandardSource reports whether f is within the .cmt of a module whose types are built in.
func (f *frame) inStandardSource() bool {
	for ; f != nil; f = f.parent {
		if f.owner.standardSource {
			return true
		}
	}
	return false
}
