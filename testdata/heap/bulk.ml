(* Builds about as many blocks as its argument says: a third each in a Map with
   random keys, a Hashtbl and a list. With a second argument, the three hold the
   same strings, so that almost no part of the heap is a tree. Prints how long
   the runtime takes to count and to mark them, and then, for each line on its
   input, how long it has been kept from running. *)

module Ints = Map.Make (struct
  type t = int

  let compare (a : int) b = compare a b
end)

let shared = Array.length Sys.argv > 2
let count = int_of_string Sys.argv.(1) / if shared then 4 else 6
let map = ref Ints.empty
let table : (int, string) Hashtbl.t = Hashtbl.create 16
let list = ref []

let time name f =
  let start = Unix.gettimeofday () in
  let result = f () in
  Printf.printf "%s %.3f\n" name (Unix.gettimeofday () -. start);
  result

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
  for i = 1 to count do
    let common = string_of_int i in
    let text () = if shared then common else string_of_int i in
    map := Ints.add (Random.bits () lor (Random.bits () lsl 30)) (text ()) !map;
    Hashtbl.add table (Random.bits ()) (text ());
    list := text () :: !list
  done;
  Gc.full_major ();
  time "major" Gc.major;
  let words = time "reachable_words" (fun () -> Obj.reachable_words (Obj.repr (map, table, list))) in
  Printf.printf "bytes %d\nready\n%!" (8 * words);
  while true do
    Printf.printf "pause %.3f\nready\n%!" (longest_pause 0.)
  done
