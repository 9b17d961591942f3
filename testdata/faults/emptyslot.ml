(* Stops inside Weak.get of an empty slot. A local root of the runtime then holds
   its mark for an empty slot, which points among its own variables. *)
external get : string Weak.t -> string option = "emptyslot_get"

let stop _ =
  print_endline "ready";
  while true do Unix.sleep 1000 done

let () =
  Sys.set_signal Sys.sigusr1 (Signal_handle stop);
  ignore (get (Weak.create 1));
  stop 0
