(* A server that leaks: it opens a session for each request, and never closes
   one. Each line on its input is another thousand requests. *)

type session = { user : string; history : string list; reply : Bytes.t }

module Routes = Map.Make (String)

let sessions : (int, session) Hashtbl.t = Hashtbl.create 16
let log = ref []

let routes =
  List.fold_left
    (fun map i -> Routes.add (Printf.sprintf "/page/%d" i) i map)
    Routes.empty (List.init 500 Fun.id)

let serve () =
  let id = Hashtbl.length sessions in
  let history = List.init 5 (Printf.sprintf "/page/%d") in
  Hashtbl.add sessions id { user = Printf.sprintf "user-%d" id; history; reply = Bytes.make 1000 ' ' };
  log := Printf.sprintf "request %d" id :: !log

let () =
  while true do
    for _ = 1 to 1000 do serve () done;
    Gc.compact ();
    Printf.printf "sessions %d\nready\n%!" (8 * Obj.reachable_words (Obj.repr sessions));
    ignore (input_line stdin)
  done
