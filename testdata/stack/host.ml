(* Loads the plugin that its argument names. *)
let () = Dynlink.loadfile Sys.argv.(1); exit 1
