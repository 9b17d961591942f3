(* Has no C stubs, and crashes on a value of the wrong type. *)
type account = { owner : string; history : int list }

let[@inline never] initial (account : account) =
  let length = String.length account.owner in
  Sys.opaque_identity (length + List.length account.history)

let[@inline never] restore saved : int list * string * string list = Marshal.from_string saved 0

let[@inline never] resume saved =
  let counts, title, notes = restore saved in
  let state = Sys.opaque_identity (ref (notes, title, counts)) in
  Gc.full_major ();
  let notes, _, _ = !state in
  List.iter print_endline notes

let () =
  match Sys.argv.(1) with
  | "magic" -> print_int (initial (Obj.magic (Array.length Sys.argv, [ 1 ])))
  | _ -> resume (Marshal.to_string ([ Array.length Sys.argv ], "title") [])
