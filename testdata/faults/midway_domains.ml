(* This domain promotes a block of another, which then empties its minor heap. *)
let box = Atomic.make None
let taken = Atomic.make false
let idle = Atomic.make false

let () =
  Gc.minor ();
  ignore
    (Domain.spawn (fun () ->
         Midway.let_finish ();
         Atomic.set box (Some (Sys.opaque_identity 1, 2, 3));
         while not (Atomic.get taken) do Domain.cpu_relax () done;
         Atomic.set idle true;
         while true do Domain.cpu_relax () done));
  let rec take () = match Atomic.exchange box None with Some v -> v | None -> take () in
  let young = take () in
  Atomic.set taken true;
  while not (Atomic.get idle) do Domain.cpu_relax () done;
  Midway.stop_holding young
