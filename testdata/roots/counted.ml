(* Prints what the collector finds live, and waits. *)
let ready () =
  Gc.full_major ();
  Gc.full_major ();
  Printf.printf "live %d\nready\n%!" ((Gc.stat ()).live_words * 8);
  ignore (input_line stdin)
