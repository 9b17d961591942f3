let pending = lazy (print_newline ())
let failed : int Lazy.t = lazy (failwith "no price")
let () = try ignore (Lazy.force failed) with Failure _ -> ()


let wait () = print_endline "ready"; ignore (input_line stdin)
