(* Ends in the way that its argument names. *)
exception Out_of_stock of string * int

let[@inline never] reserve item = if item <> "" then raise (Out_of_stock (item, 3)) else 0

let[@inline never] order item =
  Fun.protect ~finally:(fun () -> ()) (fun () -> 1 + reserve item)

let rec depth n = 1 + deeper (n + 1)
and deeper n = 1 + depth (n + 1)

let () =
  match Sys.argv.(1) with
  | "overflow" -> print_int (depth 0)
  | "exit" -> exit 2
  | item -> print_int (order item)
