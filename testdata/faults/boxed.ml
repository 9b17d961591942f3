let prices : float array = Obj.magic (Sys.opaque_identity 1.5, 2.5)
let () = print_endline "ready"; ignore (input_line stdin)
