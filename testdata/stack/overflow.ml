(* Runs out of stack inside a C function, which OCaml 4 does not survive. *)
let rec depth n =
  let hash = Hashtbl.hash n in
  hash + depth (n + 1)

let () = print_int (depth 0)
