(* OCaml calls Lua, which calls OCaml back. *)
external run : string -> unit = "run_lua"

let[@inline never] wait () =
  print_endline "ready";
  ignore (Sys.opaque_identity (input_line stdin))

let[@inline never] evaluate script = run script; print_endline "done"

let () =
  Callback.register "wait" wait;
  evaluate "rules = {limit = 3}\nlocal function check()\nwait()\nend\ncheck()"
