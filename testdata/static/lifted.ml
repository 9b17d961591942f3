(* Values that flambda lifts out of a top level that is still running. Each string
   says which name holds it, so that a wrong name shows. *)

type session = { user : string; mutable hits : int list }
type wrapper = { inner : string ref }

let fresh text = String.sub (Sys.opaque_identity text) 0 (String.length text)
let wrap text = { inner = ref (fresh text) }
let counter () = let count = ref [ fresh "captured" ] in fun () -> count := []

let sessions : (int, session) Hashtbl.t = Hashtbl.create 16
let queue : string Queue.t = Queue.create ()
let log = ref [ fresh "first log" ]
let earlier = log
let log = ref [ fresh "log" ]
let alias = log
let owner = { user = fresh "owner"; hits = [] }
let chosen = if Sys.opaque_identity false then owner else { user = fresh "chosen"; hits = [] }
let wrapped = wrap "wrapped"
let reset = counter ()
let left, right = (Array.make 1 (fresh "left"), ref (fresh "right"))

module Inner = struct
  let cache = ref (fresh "Inner.cache")
end

let[@inline never] keep x = ignore (Sys.opaque_identity x)

let[@inline never] touch () =
  Hashtbl.replace sessions 1 owner;
  if Queue.is_empty queue then Queue.add (fresh "queue") queue;
  keep earlier; keep alias; keep chosen; keep wrapped.inner; keep reset;
  keep left; keep right; keep Inner.cache

let () =
  let pending = Array.make 1 (fresh "pending") in
  touch ();
  print_endline "ready";
  ignore (input_line stdin);
  touch ();
  keep pending
