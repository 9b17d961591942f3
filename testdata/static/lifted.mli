(* As in a dune executable, nothing is exported. *)
