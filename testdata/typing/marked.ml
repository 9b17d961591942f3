(* Every record here has the same shape, and starts with the name of its type. Each is
   reachable only through a closure, a frame, an object or some other wrapper. *)
type a = { a : string; an : int }
type b = { b : string; bn : int }
type c = { c : string; cn : int }
type 'v box = { box : string; inside : 'v }

let keep = Sys.opaque_identity
let mark name = String.concat "" [ "mark:"; name ]
let a () = keep { a = mark "Marked.a"; an = 0 }
let b () = keep { b = mark "Marked.b"; bn = 0 }
let c () = keep { c = mark "Marked.c"; cn = 0 }
let box name inside = keep { box = mark (name ^ " Marked.box"); inside }

(* It forgets the type of what it keeps. *)
let kept : Obj.t list ref = ref []
let[@inline never] hide v = kept := Obj.repr v :: !kept
let use v = ignore (keep v)

let[@inline never] one_line () =
  let x = a () and y = b () and z = c () in
  hide (fun () -> use x); hide (fun () -> use y); hide (fun () -> use z)

let[@inline never] triple x y z () = use (x, y, z)

let[@inline never] tail_calls () =
  let x = a () and y = b () in
  hide ((fun () -> use x), fun () -> use y)

let[@inline never] mutual () =
  let x = a () and y = b () in
  let rec even n = if n = 0 then use x else odd (n - 1) and odd n = if n = 0 then use y else even (n - 1) in
  hide odd

let[@inline never] reordered ?(first = a ()) (second : b) =
  let third = c () in
  hide (fun () -> use (first, second, third))

let[@inline never] partial () =
  hide (triple (a ()) (b ()));
  let unknown : b -> c -> unit -> unit = keep (fun (x : b) (y : c) () -> use (x, y)) in
  hide (unknown (b ()) (c ()))

(* Only the function that it is given tells what the cache holds. *)
let[@inline never] memoize name f =
  let cache = Hashtbl.create 1 in
  fun (key : int) ->
    if not (Hashtbl.mem cache key) then Hashtbl.add cache key (box name (f key));
    (Hashtbl.find cache key).inside

let[@inline never] polymorphic () =
  let first = memoize "Marked.a" (fun n -> use n; a ()) and second = memoize "Marked.b" (fun n -> use n; b ()) in
  use (first 1, first 2, second 1);
  hide first;
  hide second

(* One polymorphic closure, used at two types, must not tie them together. *)
let[@inline never] shared () =
  let count = ref 0 in
  let touch v = incr count; use v in
  let[@inline never] pair f v = hide (fun () -> f v) in
  let x = a () and y = b () in
  pair touch x;
  pair touch y;
  hide (fun () -> use (x, y))

let[@inline never] wait () =
  print_endline "ready";
  ignore (read_line ())

let[@inline never] generic_frame f v =
  wait ();
  f v

let[@inline never] frames () =
  let x = a () in
  let y = box "Marked.b" (b ()) in
  let length = generic_frame (fun v -> String.length v.c) (c ()) in
  use (x, y, length)

type packed = Packed : 'v * ('v -> unit) -> packed

let[@inline never] existential () =
  let all = [ Packed (a (), fun x -> use x.a); Packed (c (), fun x -> use x.c) ] in
  hide (fun () -> use all)

let[@inline never] suspended () =
  let x = a () and y = b () in
  let forced = lazy (use x; c ()) in
  use (Lazy.force forced);
  hide (lazy (use y; 1));
  hide (fun () -> use forced)

exception Carries of a * b

let[@inline never] exceptions () =
  let e = keep (Carries (a (), b ())) in
  hide (fun () -> raise e)

module type STORE = sig
  type t
  val value : t
  val show : t -> string
end

module Keeper (S : STORE) = struct
  let entries = ref [ S.value ]
  let get () = List.map S.show !entries
end

let[@inline never] modules () =
  let module B = struct type t = b let value = b () let show x = x.b end in
  let module K = Keeper (B) in
  hide K.get;
  let packed = keep (module struct type t = c let value = c () let show x = x.c end : STORE with type t = c) in
  hide (fun () -> use packed)

(* Only the functions of a module tell the type of the state that goes with it. *)
module type PLUGIN = sig
  type state
  val start : unit -> state
  val show : state -> unit
end

type running = Running : (module PLUGIN with type state = 's) * 's -> running

module Whole = struct
  type state = a
  let start () = keep (a ())
  let show (x : a) = print_string x.a; use x
end

module Coerced = struct
  type state = b list
  let unused () = ()
  let start () = keep [ b () ]
  let show (all : b list) = print_int (List.length all); use all
end

let[@inline never] start (module P : PLUGIN) = Running ((module P), P.start ())

let[@inline never] unpacked (type s) (module P : PLUGIN with type state = s) =
  let state = P.start () in
  hide (fun () -> P.show state)

let[@inline never] plugins () =
  unpacked (module Whole);
  let all = List.map start [ (module Whole : PLUGIN); (module Coerced) ] in
  hide (fun () -> use all)

class holder (given : a) =
  object
    val second = c ()
    val mutable first = b ()
    method show = given.a ^ first.b ^ second.c
  end

class parent =
  object
    val base = b ()
    method base = base.b
  end

class heir =
  object
    inherit parent
    val own = c ()
    method show = own.c ^ base.b
  end

let objects () =
  hide (new holder (a ()));
  hide (new heir);
  let x = a () and y = b () and z = c () in
  hide (object val own = c () method one = y.b ^ own.c method two = z.c ^ x.a end)

let () =
  one_line (); tail_calls (); mutual (); reordered (b ()); partial (); polymorphic (); shared ();
  existential (); suspended (); exceptions (); modules (); plugins (); objects ();
  Gc.full_major ();
  if Array.length Sys.argv > 1 then frames () else wait ()
