(* One value of each form that the type language has. *)

type point = { x : float; y : float }
type meters = Meters of float [@@unboxed]
type boxed = { inner : int list } [@@unboxed]
type span = { from : meters; until : meters }
type shape = Dot | Circle of { centre : point; radius : float } | Pair of (int * int) | Two of int * int
type 'a nested = Flat of 'a | Nest of ('a * 'a) nested
type _ term = Int : int -> int term | Both : 'a term * 'b term -> ('a * 'b) term | Lift : 'a -> 'a term
type any = Any : 'a * bool -> any
type 'a event = ..
type 'a event += Tick | Key of char * 'a | Move of { dx : int }
type colour = [ `Red | `Rgb of int * int * int ]
type paint = [ colour | `Clear ]
type ring = { id : int; mutable next : ring option }

module Id : sig
  type t = private char

  val make : char -> t
end = struct
  type t = char

  let make c = c
end

module type Counter = sig
  type t

  val zero : t
  val name : string
end

module Stack_of (E : sig
  type t

  val default : t
end) : sig
  type t

  val one : t
end = struct
  type t = Bottom | Top of E.t * t

  let one = Top (E.default, Bottom)
end

module Flags = Stack_of (struct
  type t = bool

  let default = true
end)

module Chars = Set.Make (Char)

module By_point = Map.Make (struct
  type t = point

  let compare = compare
end)

module Table = Hashtbl.Make (struct
  type t = bool

  let equal = ( = )
  let hash = Hashtbl.hash
end)

module Base = struct
  let included = Some 'i'
end

include Base
module Alias = Shop.Inner

let scalars = ('\n', '\'', true, (), -1l, 2L, 3n, Bytes.of_string "b")
let point = { x = 1.; y = -2.5 }
let span = { from = Meters 1.; until = Meters (-2.) }
let distances = [| Meters 3. |]
let boxed = { inner = [ 1 ] }
let shapes = [ Dot; Circle { centre = point; radius = 2. }; Pair (1, 2); Two (-1, 2) ]
let nested = Nest (Nest (Flat (('a', 'b'), ('c', 'd'))))
let term = Both (Int 1, Lift 'c')
let any = Any ("s", true)
let events = [ Tick; Key ('k', true); Move { dx = 1 } ]
let errors = [ Not_found; Failure "f"; Exit; Shop.Refused (List.hd Shop.sessions, "no") ]
let paints : paint list = [ `Red; `Rgb (1, 2, 3); `Clear ]
let id = Id.make 'i'

let counter =
  (module struct
    type t = bool

    let name = "n"
    let zero = false
  end : Counter
    with type t = bool)

let lazies = (lazy (print_string ""; 'a'), Lazy.from_val (Some 'b'), Lazy.from_val 1.5)
let chars = (Chars.empty, Chars.of_list [ 'b'; 'a' ])
let by_point = By_point.singleton point None
let table = Table.of_seq (List.to_seq [ (true, 'y') ])
let hashtbl = Hashtbl.of_seq (List.to_seq [ ('k', Some ()) ])
let queue = Queue.of_seq (List.to_seq [ true; false ])
let stack = Stack.of_seq (List.to_seq [ 'a'; 'b' ])
let buffer = Buffer.of_seq (String.to_seq "text")
let weak : char option Weak.t = Weak.create 2
let () = Weak.set weak 1 (Some included)
let cell : (char array, unit) result ref = ref (Ok [| 'a' |])
let ring = { id = 1; next = None }
let liar : (int * string) list = Obj.magic [ (1, 2); (3, 4) ]

let thing =
  object
    val mutable count = 7
    method get = count
  end

let () =
  ring.next <- Some ring;
  ignore (Lazy.force (let first, _, _ = lazies in first));
  ignore thing#get
