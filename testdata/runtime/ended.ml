(* A thread ends while the only other is blocked. A shell says "ready", since
   to do so here would take the runtime lock again. *)
open Probe

let () =
  let local = fresh "local" in
  holding local (fun () ->
      Gc.full_major ();
      show "local" local;
      flush stdout;
      ignore (Sys.command "(/bin/sleep 0.2; echo ready) &");
      let _ : Thread.t = Thread.create Thread.delay 0.01 in
      ignore (read_line ()))
