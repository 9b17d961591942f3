(* Three values that contradict their types, none of which a global leads to. *)
type session = { user : string; hits : int }
type state = Idle | Busy | Done of string
type job = { mutable state : state; id : int }

let[@inline never] memoize f =
  let cache = Hashtbl.create 8 in
  fun key ->
    if not (Hashtbl.mem cache key) then Hashtbl.add cache key (f key);
    Hashtbl.length cache

let[@inline never] main n =
  let session = Sys.opaque_identity { user = Obj.magic 5; hits = n } in
  at_exit (fun () -> if Sys.opaque_identity false then print_string session.user);
  let pair key : (string * int) list = [ Obj.magic (key, key, key) ] in
  let lookup = memoize pair in
  ignore (lookup n);
  let jobs = Sys.opaque_identity [ { state = Busy; id = n }; { state = Obj.magic 7; id = n } ] in
  print_endline "ready";
  ignore (read_line ());
  List.length jobs + lookup n

let () = exit (main (Array.length Sys.argv))
