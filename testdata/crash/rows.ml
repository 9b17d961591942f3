external push : string -> string list -> string list = "rows_push"
external is_empty : string list -> bool = "rows_is_empty"

let () = print_endline (List.hd (push (String.make 3 'a') []))
