(* Waits inside its own top level, under a handler and a local that hides a name. *)

type session = { user : string; visits : int }

let sessions = [ { user = "ada"; visits = 1 } ]
let twice = 1
let limit = Some 2.5

let () =
  try
    let twice = "ready" in
    print_endline twice;
    ignore (read_line ())
  with Exit -> ()

let later = 3
