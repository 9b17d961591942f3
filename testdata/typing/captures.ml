(* Closures whose environments differ from a plain reading of the source. *)
let keep = Sys.opaque_identity
let make () = keep (ref 0)

let alias a b = let c = b and d = a in keep (fun () -> (c, d, a))
let magic a b = let c : int ref = Obj.magic a in keep (fun () -> (b, c))
let tupled (a, b) = let c = make () in keep (fun () -> (c, b, a))
let pair () = let a, b = (make (), make ()) in let c = make () in keep (fun () -> (a, b, c))
let either x = let a, b = if x then (make (), make ()) else (make (), make ()) in let c = make () in keep (fun () -> (a, b, c))
let parallel x = match (make (), x) with a, b -> let c = make () in keep (fun () -> (a, b, c))
let defaults ?(size = make ()) ?name first = let table = make () in keep (fun () -> (size, name, first, table))
let once a b = let helper x = (a, x) in let c = make () in keep (fun y -> (helper y, b, c))
let jump a = let helper x = let y = make () in keep (fun () -> (x, y, a)) in helper (make ())
let cases = function
  | [ _; second ] when keep false -> keep (fun () -> [ second ])
  | [ first; other ] -> keep (fun () -> [ first; other ])
  | all -> keep (fun () -> all)
let mutual a b =
  let rec even n = if n = 0 then a else odd (n - 1) and odd n = if n = 0 then b else even (n - 1) in
  keep (even, odd)
let suspended a b = keep (lazy (b, a))
let local_exception a = let exception Stop in keep (fun () -> if a then raise Stop)

type boxed = Box of int ref [@@unboxed]
let unboxed () = let (Box a) = keep (Box (make ())) in let b = make () in keep (fun () -> (a, b))

type event = Click of { mutable x : int; y : int } | Key
let inline_record e other = match e with Click c -> keep (fun () -> c.x <- !other) | Key -> ignore

let ( let* ) x f = keep (x, f)
let operator a b = let* c = a in (c, b, a)

module type S = sig type t val zero : t end
let unpacked a (module M : S) = keep (fun () -> ignore (keep (a, M.zero)))

module Make (X : S) : sig val get : unit -> X.t * int ref end = struct
  let count = make ()
  module Inner = struct let value = keep X.zero end
  let hidden () = (Inner.value, count)
  let get () = ignore (keep X.zero); hidden ()
end

module Plain = struct let state = make () let get a = keep (fun () -> (a, state)) end
module Same : sig val state : int ref val get : unit -> int end = struct let state = make () let get () = !state end
