(* Waits in input_char: an external that Stdlib exports as a function with no source. *)
let () =
  print_endline "ready";
  print_char (input_char stdin)
