[@@@alert "-deprecated"]

(* Taking one word off a block leaves a header with no fields. *)
let shorten a = Obj.truncate (Obj.repr a) (Array.length a - 1)
let old = Array.make 1000 0
let () = Gc.full_major (); shorten old
let young = Array.make (Sys.opaque_identity 10) 0
let () = shorten young; print_endline "ready"; ignore (input_line stdin)
