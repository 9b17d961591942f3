(* Memory whose keys and contents must stay out of served profiles. *)

let tokens : (string, string) Hashtbl.t = Hashtbl.create 16

let () =
  Hashtbl.add tokens "hunter2-key" (String.concat "" (List.init 100_000 (fun _ -> "hunter2")));
  print_endline "ready";
  while true do ignore (Sys.opaque_identity (List.init 100 Fun.id)) done
