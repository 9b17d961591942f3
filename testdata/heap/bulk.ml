(* Builds about as many blocks as its first argument says, in the shape that its
   second names:

     trees   a third each in a Map with random keys, a Hashtbl and a list
     shared  the same three, holding the same strings
     graph   a ring in which each block also points to one at random
     stack   a deep recursion, each of whose frames holds a block *)

module Ints = Map.Make (struct
  type t = int

  let compare (a : int) b = compare a b
end)

type vertex = { mutable next : vertex; mutable other : vertex }

let blocks = int_of_string Sys.argv.(1)
let map = ref Ints.empty
let table : (int, string) Hashtbl.t = Hashtbl.create 16
let list = ref []
let rec ring = { next = ring; other = ring }
let graph = ref ring

let fill ~shared =
  for i = 1 to blocks / if shared then 4 else 6 do
    let common = string_of_int i in
    let text () = if shared then common else string_of_int i in
    map := Ints.add (Random.bits () lor (Random.bits () lsl 30)) (text ()) !map;
    Hashtbl.add table (Random.bits ()) (text ());
    list := text () :: !list
  done

let tangle () =
  let all = Array.init blocks (fun _ -> { next = !graph; other = ring }) in
  Array.iteri
    (fun i v ->
      v.next <- all.((i + 1) mod blocks);
      v.other <- all.(Random.int blocks))
    all;
  graph := all.(0)

let rec deep n =
  if n = 0 then (
    Timing.serve (Obj.repr ());
    0)
  else
    let cell = Sys.opaque_identity (ref n) in
    let below = deep (n - 1) in
    below + !cell

let () =
  (match Sys.argv.(2) with
  | "trees" -> fill ~shared:false
  | "shared" -> fill ~shared:true
  | "graph" -> tangle ()
  | "stack" -> ignore (deep blocks)
  | shape -> failwith ("no shape is called " ^ shape));
  Timing.serve (Obj.repr (map, table, list, graph))
