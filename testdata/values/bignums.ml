(* Zarith integers, with the digits that Zarith itself gives them. *)

external address : 'a -> nativeint = "kinds_address"

let numbers = Z.[ pow (of_int 3) 200; neg (pow (of_int 2) 64); of_int 5 ]

let () =
  Gc.full_major ();
  Printf.printf "address 0x%nx\ntext [%s]\nready\n%!" (address numbers)
    (String.concat "; " (List.map Z.to_string numbers));
  ignore (input_char stdin)
