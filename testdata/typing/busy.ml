(* It says "ready" from a loop that never ends and calls nothing. *)
type job = { id : int; payload : string }

let[@inline never] spin () =
  print_endline "ready";
  while Sys.opaque_identity true do () done

let[@inline never] run own =
  let pending = Queue.create () in
  for id = 1 to 5000 do
    Queue.add { id; payload = String.make 1000 'x' } pending
  done;
  Gc.full_major ();
  if own then begin
    print_endline "ready";
    while Sys.opaque_identity true do () done
  end
  else (Queue.iter [@inlined never]) (fun job -> if job.id = 2000 then spin ()) pending;
  Queue.length (Sys.opaque_identity pending)

let () = print_int (run (Sys.argv.(1) = "own"))
