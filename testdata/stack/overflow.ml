(* Overflows its stack while a C function is at the bottom, so that the process dies of it. *)
let rec depth n = 1 + Hashtbl.hash (Sys.opaque_identity n) + depth (n + 1)
let () = print_int (depth 0)
