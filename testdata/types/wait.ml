(* Linked last, so that every other unit has finished its top level. *)

let () =
  print_endline "ready";
  ignore (read_line ())

let late = string_of_int (Array.length Sys.argv)
let later = String.length late
