(* Two running domains, and what a finished one has left behind. *)
open Probe

let key = Domain.DLS.new_key (fun () -> [])
let started = Atomic.make false

let () =
  let sleep () =
    Domain.DLS.set key (assortment ());
    Atomic.set started true;
    Thread.delay 1e6
  in
  let _ : unit Domain.t = Domain.spawn (fun () -> Thread.join (Thread.create sleep ())) in
  while not (Atomic.get started) do Domain.cpu_relax () done;
  census ();
  ready ();
  let leave () =
    let blocks = Array.of_list (assortment ()) and weak = Weak.create 1 in
    let finaliser = let n = ref 0 in fun _ -> incr n in
    Gc.finalise finaliser blocks;
    (blocks, weak, finaliser)
  in
  let ((blocks, weak, finaliser) as left) = Domain.join (Domain.spawn leave) in
  show "small" blocks.(3);
  show "large" blocks.(299);
  show "weak" weak;
  show "finaliser" finaliser;
  ready ();
  ignore (Sys.opaque_identity left)
