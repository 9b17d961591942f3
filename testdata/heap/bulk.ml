(* Builds about as many blocks as its first argument says, in the shape that its
   second names:

     trees   a third each in a Map with random keys, a Hashtbl and a list
     shared  the same three, holding the same strings
     graph   a ring in which each block also points to one at random

   Prints how long the runtime takes to count and to mark them, and then, for
   each line on its input, how long it has been kept from running. *)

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

let time name f =
  let once _ =
    let start = Unix.gettimeofday () in
    ignore (f ());
    Unix.gettimeofday () -. start
  in
  Printf.printf "%s %.3f\n" name (List.fold_left min infinity (List.init 3 once))

(* Naps until a line arrives, and returns the longest that one nap took. *)
let rec longest_pause longest =
  let start = Unix.gettimeofday () in
  let input, _, _ = try Unix.select [ Unix.stdin ] [] [] 0.002 with Unix.Unix_error _ -> ([], [], []) in
  let longest = max longest (Unix.gettimeofday () -. start) in
  if input = [] then longest_pause longest
  else (
    ignore (input_line stdin);
    longest)

let () =
  (match Sys.argv.(2) with
  | "trees" -> fill ~shared:false
  | "shared" -> fill ~shared:true
  | "graph" -> tangle ()
  | shape -> failwith ("no shape is called " ^ shape));
  Gc.full_major ();
  time "major" Gc.major;
  time "reachable_words" (fun () -> Obj.reachable_words (Obj.repr (map, table, list, graph)));
  print_endline "ready";
  while true do
    Printf.printf "pause %.3f\nready\n%!" (longest_pause 0.)
  done
