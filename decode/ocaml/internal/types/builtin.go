package types

import (
	"fmt"
	"strings"
)

// prelude declares the types that are known without any type file: the predefined
// ones, and library types whose representation is the same in every release.
// Map.t and Set.t stand for the results of the functors, with the key made a parameter.
const prelude = `
type bool = false | true
type unit = ()
type 'a list = [] | (::) of 'a * 'a list
type 'a option = None | Some of 'a
type 'a ref = { contents : 'a }
type ('a, 'e) result = Ok of 'a | Error of 'e
type ('a, 'b) Either.t = Left of 'a | Right of 'b
type exn = ..
type 'a eff = ..
type ('a, 'b) continuation
type 'a atomic_loc
type extension_constructor = ..
type Obj.t
type in_channel
type out_channel
type Mutex.t
type Condition.t
type ('a, 'b, 'c) Bigarray.Genarray.t
type ('a, 'b, 'c) Bigarray.Array1.t
type ('a, 'b, 'c) Bigarray.Array2.t
type ('a, 'b, 'c) Bigarray.Array3.t
type ('a, 'b) Effect.Deep.continuation
type ('a, 'b) Effect.Shallow.continuation
type Complex.t = { re : float; im : float }
type 'a Seq.t = unit -> 'a Seq.node
and 'a Seq.node = Nil | Cons of 'a * 'a Seq.t

type ('k, 'v) Map.t = Empty | Node of { l : ('k, 'v) Map.t; v : 'k; d : 'v; r : ('k, 'v) Map.t; h : int }
type 'a Set.t = Empty | Node of { l : 'a Set.t; v : 'a; r : 'a Set.t; h : int }
type ('k, 'v) Hashtbl.t = { size : int; data : ('k, 'v) Hashtbl.bucketlist array; seed : int; initial_size : int }
and ('k, 'v) Hashtbl.bucketlist = Empty | Cons of { key : 'k; data : 'v; next : ('k, 'v) Hashtbl.bucketlist }
type 'a Queue.t = { length : int; first : 'a Queue.cell; last : 'a Queue.cell }
and 'a Queue.cell = Nil | Cons of { content : 'a; next : 'a Queue.cell }
type 'a Stack.t = { c : 'a list; len : int }
type 'a Atomic.t = { v : 'a }
type 'a Weak.t
type Buffer.t
type Z.t
type 'a Lwt.t = { state : 'a Lwt.promise_state }
and 'a Lwt.promise_state = Fulfilled of 'a | Rejected of exn | Pending of 'a Lwt.callbacks | Proxy of 'a Lwt.t
and 'a Lwt.callbacks = { regular_callbacks : 'a Lwt.callback_list; cancel_callbacks : Lwt.cancel_callbacks; how_to_cancel : Lwt.how_to_cancel; cleanups_deferred : int }
and 'a Lwt.callback_list = Empty | Concat of 'a Lwt.callback_list * 'a Lwt.callback_list
  | Callback of ('a Lwt.promise_state -> unit) | Removable of ('a Lwt.promise_state -> unit) option ref
and Lwt.cancel_callbacks = Empty | Concat of Lwt.cancel_callbacks * Lwt.cancel_callbacks | Callback of _ * (unit -> unit) | Remove of _
and Lwt.how_to_cancel = Not_cancelable | Cancel_this_promise | Propagate_to_one of _ Lwt.t | Propagate_to_several of _ Lwt.t list
type 'a Lwt.u = 'a Lwt.t

exception Failure of string
exception Invalid_argument of string
exception Sys_error of string
exception Match_failure of (string * int * int)
exception Assert_failure of (string * int * int)
exception Undefined_recursive_module of (string * int * int)
`

// synonyms lists modules of the standard library whose type t has another name.
const synonyms = "Array=array ArrayLabels=array Bool=bool Bytes=bytes BytesLabels=bytes Char=char Digest=string Effect=eff " +
	"Float=float Float.Array=floatarray Iarray=iarray In_channel=in_channel Int=int Int32=int32 Int64=int64 Lazy=lazy_t List=list ListLabels=list " +
	"Nativeint=nativeint Option=option Out_channel=out_channel Result=result String=string StringLabels=string Unit=unit"

func newBuiltins() *namespace {
	n := newNamespace(func(path string) (*Decl, error) { return nil, fmt.Errorf("unknown type %s", path) })
	elem := &Type{}
	for name, def := range map[string]Definition{
		"int":       {Form: Int},
		"char":      {Form: Char},
		"float":     {Form: Float},
		"string":    {Form: String},
		"bytes":     {Form: Bytes},
		"int32":     {Form: Custom, Identifier: "_i"},
		"int64":     {Form: Custom, Identifier: "_j"},
		"nativeint": {Form: Custom, Identifier: "_n"},
		"array":     {Form: Array, Params: []*Type{elem}, Elem: elem},
		"iarray":    {Form: Array, Params: []*Type{elem}, Elem: elem, Maker: "Iarray"},
		"lazy_t":    {Form: Lazy, Params: []*Type{elem}, Elem: elem},
	} {
		n.decls[name] = NewDecl(name, len(def.Params), func() Definition { return def })
	}
	n.decls["floatarray"] = NewDecl("floatarray", 0, func() Definition {
		return Definition{Form: Array, Elem: n.decls["float"].Apply(), Maker: "Float.Array"}
	})
	p := newParser("prelude", prelude, n)
	p.items()
	if p.err != nil {
		panic(p.err)
	}
	for name, container := range map[string]Container{
		"list": List, "Map.t": Map, "Set.t": Set, "Hashtbl.t": Hashtbl, "Queue.t": Queue,
		"Stack.t": Stack, "Buffer.t": Buffer, "Atomic.t": Atomic, "Weak.t": Weak, "Lwt.t": Promise,
	} {
		def := n.decls[name].definition()
		def.Container = container
		n.decls[name].definition = func() Definition { return def }
	}
	for pair := range strings.FieldsSeq(synonyms) {
		module, name, _ := strings.Cut(pair, "=")
		n.decls[module+".t"] = n.decls[name]
	}
	return n
}

// Builtin returns a type that is known without type files, such as "int" or
// "Hashtbl.t", or nil.
func (e *Env) Builtin(path string) *Decl { return e.builtins().decls[path] }

// Keyed returns d with its first parameter fixed, under a new name. It is what a
// functor such as Map.Make makes of Map.t.
func (d *Decl) Keyed(name string, key *Type) *Decl {
	return NewDecl(name, d.Arity-1, func() Definition {
		def := Definition{Form: Alias}
		if module := strings.TrimSuffix(name, ".t"); !strings.Contains(module, "(") {
			def.Maker = module
		}
		for range d.Arity - 1 {
			def.Params = append(def.Params, new(Type))
		}
		def.Elem = d.Apply(append([]*Type{key}, def.Params...)...)
		return def
	})
}
