(* A list of over a million cells, with a cast near its end. *)
type entry = { name : string; size : int }

let good = { name = "good"; size = 1 }

let entries = List.init 1_200_000 (fun i -> if i = 1_199_990 then { name = Obj.magic (ref i); size = i } else good)

let () =
  Printexc.register_printer (fun _ -> None);
  print_endline "ready";
  ignore (read_line ())
