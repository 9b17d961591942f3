(* One value in each kind of place, and one under each kind of root. *)
open Probe

let kept = assortment ()
let old = ref (fresh "old", fresh "next")
let large = Array.make 1000 0
let constant = "constant"

(* Flambda keeps what a top level computes in static blocks, so some values are made in functions. *)
let infix =
  let make step =
    let rec even n = n = 0 || odd (n - step) and odd n = n <> 0 && even (n - step) in
    odd
  in
  Sys.opaque_identity make 1

let weak = Weak.create 3

(* The neighbours keep the pool or chunk from being given back. *)
let neighbours = Array.init 1000 (fun i -> Some (Array.make 6 i))

let () =
  let named = fresh "named" and plain = fresh "plain" and generational = fresh "generational" in
  let finaliser = let n = ref 0 in fun _ -> incr n in
  let last_finaliser = let n = ref 0 in fun () -> incr n in
  let local = fresh "local" and other_local = fresh "other local" in
  Callback.register "the name" named;
  keep plain generational;
  Gc.finalise finaliser old;
  Gc.finalise_last last_finaliser old;
  Weak.set weak 1 (Some old);
  let started = ref false in
  let sleep () = started := true; Thread.delay 1e6 in
  let thread = Thread.create (fun () -> holding other_local sleep) () in
  while not !started do Thread.yield () done;
  Gc.full_major ();
  let freed = Sys.opaque_identity (fun i -> match neighbours.(i) with Some a -> address a | None -> 0) 500 in
  neighbours.(500) <- None;
  let stale = Sys.opaque_identity (fun n -> address (Sys.opaque_identity (Array.make 200 0, List.init n Fun.id))) 20_000 in
  holding local (fun () ->
      census ();
      print_endline ("version " ^ Sys.ocaml_version);
      fact "thread" (Thread.id thread);
      fact "freed" freed;
      fact "stale" stale;
      fact "naked" (malloc ());
      let young = Sys.opaque_identity (ref 0, ref 1) in
      show "young" young;
      show "kept" kept;
      show "old" old;
      show "large" large;
      show "constant" constant;
      show "atom" (Array.make 0 0);
      show "infix" infix;
      show "weak" weak;
      show "named" named;
      show "plain" plain;
      show "generational" generational;
      show "finaliser" finaliser;
      show "last_finaliser" last_finaliser;
      show "local" local;
      show "other_local" other_local;
      ready ();
      ignore (Sys.opaque_identity (young, kept, large, neighbours, weak, infix)))
