(* A cast that looks like a stub's mistake, at a type that no stub handles. *)
type entry = { name : string; size : int }

let entry : entry = Obj.magic (Sys.opaque_identity (7, ref 0))

let () =
  print_endline "ready";
  ignore (read_line ())
