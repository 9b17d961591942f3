(* The least that a fixture can be. *)
let () =
  print_endline "ready";
  ignore (read_line ())
