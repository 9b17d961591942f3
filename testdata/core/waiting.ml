(* Waits in two threads, with values and handlers on their stacks. *)

let rec descend depth bottom =
  let held = ref depth in
  if depth = 0 then bottom () else (try descend (depth - 1) bottom with Exit -> ());
  ignore (Sys.opaque_identity held)

let () =
  let lock = Mutex.create () in
  Mutex.lock lock;
  ignore (Thread.create (descend 10) (fun () -> Mutex.lock lock));
  Thread.delay 0.05;
  Gc.full_major ();
  descend 20 (fun () ->
      print_endline "ready";
      ignore (read_line ()))
