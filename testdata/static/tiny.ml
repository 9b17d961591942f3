(* It links nothing but Stdlib, so it holds no version string. *)
let words = ref [ "a"; "b" ]

let () =
  words := string_of_int 42 :: !words;
  print_endline "ready";
  ignore (input_line stdin)
