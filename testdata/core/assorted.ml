(* A little of everything that a command may have to follow, in [all]. *)

module Names = Map.Make (String)

type tree = Leaf | Node of { left : tree; key : float; right : tree }

exception Failed of string * int

let rec tree depth =
  if depth = 0 then Leaf else Node { left = tree (depth - 1); key = float depth; right = tree (depth - 1) }

let names = List.init 200 (fun i -> ("name " ^ string_of_int i, Int64.of_int i))
let weak = Weak.create 4

let all =
  let queue = Queue.of_seq (List.to_seq names) and buffer = Buffer.create 8 in
  Buffer.add_string buffer (String.make 5000 'x');
  Weak.set weak 1 (Some names);
  Gc.finalise ignore queue;
  let rec even n = n = 0 || odd (n - Queue.length queue) and odd n = not (even (n - 1)) in
  ( (tree 7, Names.of_seq (List.to_seq names), Hashtbl.of_seq (List.to_seq names), queue, buffer),
    (odd, List.map (fun (name, _) () -> name) names, lazy (tree 1), object method size = Buffer.length buffer end),
    (Bigarray.(Array2.create float64 c_layout 10 10), Array.init 300 float, Failed ("why", Buffer.length buffer), stdin) )
