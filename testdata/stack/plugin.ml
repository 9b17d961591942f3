(* Loaded by host.ml, and stops while it loads. *)
let[@inline never] wait () =
  Oracle.show "plugin" (Printexc.get_callstack 100); Oracle.ready (); ignore (read_line ());
  print_newline ()

let () = wait (); exit 1
