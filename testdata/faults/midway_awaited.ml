(* A collection waits for a domain that is in C. The minor heap has holes, in which
   blocks that the last collection moved still look forwarded. *)
external hold_up : bool Atomic.t -> unit = "midway_hold_up"

(* The exception comes between two allocations that the compiler has combined. *)
let[@inline never] leave_hole (empty : int array) i =
  let first = Sys.opaque_identity (i, i) in
  let n = empty.(i) in
  (first, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n)

let () =
  let filled = Atomic.make false and held = Atomic.make false in
  ignore
    (Domain.spawn (fun () ->
         while not (Atomic.get filled) do Domain.cpu_relax () done;
         hold_up held));
  Gc.full_major ();
  Midway.words := List.init 100 (fun i -> "word " ^ string_of_int i);
  Gc.minor ();
  for i = 0 to 999 do
    try ignore (leave_hole [||] i) with Invalid_argument _ -> ()
  done;
  Atomic.set filled true;
  while not (Atomic.get held) do () done;
  Gc.minor ()
