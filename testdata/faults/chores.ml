(* Healthy work that passes through every state that looks like damage. *)
module Strings = Weak.Make (struct
  type t = string
  let equal = String.equal
  let hash = Hashtbl.hash
end)

module Cache = Ephemeron.K1.Make (struct
  type t = int ref
  let equal = ( == )
  let hash r = !r
end)

type tree = Leaf | Node of { mutable left : tree; key : string; weight : float; mutable right : tree }
type ring = { label : int; next : ring Lazy.t; twin : unit -> ring }

type state = {
  table : (int, tree) Hashtbl.t;
  strings : Strings.t;
  cache : int list Cache.t;
  slots : Obj.t array;
  finalised : int ref;
  ephemerons : bool;
}

let create ?(ephemerons = true) () =
  { table = Hashtbl.create 16; strings = Strings.create 16; cache = Cache.create 16;
    slots = Array.make 512 (Obj.repr 0); finalised = ref 0; ephemerons }

let rec tree depth =
  if depth = 0 then Leaf
  else Node { left = tree (depth - 1); key = string_of_int depth; weight = float depth; right = tree (depth - 1) }

class counter (start : int) = object
  val mutable seen = [ start ]
  method add n = seen <- n :: seen
end

(* The error falls between two allocations that the compiler has combined. *)
let holed (a : int array) i =
  let first = (i, i + 600) in
  let n = a.(i land 7) in
  (first, [ n; 1000 + i ])
[@@inline never]

let chore s i =
  let keep v = s.slots.(i * 7 land 511) <- Obj.repr v in
  match i mod 14 with
  | 0 -> Hashtbl.replace s.table (i land 255) (tree 5)
  | 1 | 2 when not s.ephemerons -> ()
  | 1 -> keep (Strings.merge s.strings (string_of_int (i land 1023)))
  | 2 ->
    let key = ref i in
    Cache.replace s.cache key (List.init 10 Fun.id);
    keep key
  | 3 ->
    let v = tree 2 in
    (* A finaliser that held [s] would keep [v], and so the state of every thread that has ended. *)
    let count = s.finalised in
    Gc.finalise (fun _ -> incr count) v;
    Gc.finalise_last ignore v;
    keep v
  | 4 -> keep (Marshal.from_string (Marshal.to_string (tree (3 + (i land 4))) []) 0)
  | 5 ->
    let a = Array.init 300 (fun j -> Some j) in
    Array.blit (Array.init 40 (fun j -> Some (i + j))) 0 a 9 40;
    Array.fill a 100 50 (Some i);
    keep (Array.append a (Array.sub a 0 280))
  | 6 ->
    let rec ring = { label = i; next = lazy ring; twin = (fun () -> ring) } in
    keep (if i land 16 = 0 then Lazy.force ring.next else ring)
  | 7 ->
    let rec even n = n = i || odd (n - 1) and odd n = n <> i && even (n - 1) in
    keep odd
  | 8 ->
    let c = new counter i in
    c#add 1;
    keep c
  | 9 -> for j = 0 to 30 do try keep (holed [| 1; 2; 3; 4 |] (i + j)) with Invalid_argument _ -> () done
  | 10 -> keep (Bigarray.Array1.create Bigarray.char Bigarray.c_layout 100, Int64.of_int i)
  | 11 -> keep (Printf.sprintf "%d %s" i (String.make (i land 4095) 'x'))
  | 12 -> ( try ignore (int_of_string "no") with e -> keep (e, Printexc.get_callstack 8))
  | _ -> if i mod 9000 = 13 then Gc.compact () else keep (Array.make (i land 511) 0.5)

let work ?(between = ignore) s rounds =
  for i = 1 to rounds do
    chore s i;
    between i
  done

let () =
  Printexc.record_backtrace true;
  Gc.set { (Gc.get ()) with minor_heap_size = 32_768 }
