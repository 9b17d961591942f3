(* One domain blocks in C without releasing its lock, and the next collection waits for it. *)
external wait_for_reply : unit -> unit = "wait_for_reply"

let () =
  ignore (Domain.spawn (fun () -> while true do Gc.minor () done));
  ignore (Domain.spawn (fun () -> print_endline "ready"; wait_for_reply ()));
  while true do Gc.minor () done
