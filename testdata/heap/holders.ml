(* Each way of holding memory, or of not holding it. Every one has a string that
   starts with its own name. *)

let payload name size = name ^ String.make size '.'

(* Waiters pile up on a promise that is never resolved. *)
type waiters = Nobody | Both of waiters * waiters | Waiter of (unit -> unit)
type promise = { mutable waiters : waiters }

let shutdown = { waiters = Nobody }
let on_shutdown f = shutdown.waiters <- Both (shutdown.waiters, Waiter f)

let[@inline never] handle request =
  on_shutdown (fun () -> print_endline request)

let[@inline never] serve () =
  handle (payload "oldest" 10);
  for i = 1 to int_of_string Sys.argv.(1) do handle (string_of_int i) done

(* Flambda keeps every temporary of the top level alive, so these are made in functions. *)
let () = serve ()
let[@inline never] apart f = f ()

(* Small views keep a large buffer, of which no full view is left. *)
let views = apart @@ fun () ->
  let whole = Bigarray.Array1.create Bigarray.char Bigarray.c_layout 30_000_000 in
  List.init 3 (fun i -> Bigarray.Array1.sub whole (100 * i) 10)

let matrix = Bigarray.Array2.create Bigarray.float64 Bigarray.c_layout 500 500
let row = Bigarray.Array2.slice_left matrix 7

let left = ref ""
let right = ref ""
let () = apart @@ fun () -> left := payload "both" 1_000_000; right := !left

let weak = Weak.create 1
let key = ref 0

module Notes = Ephemeron.K1.Make (struct
  type t = int ref

  let equal = ( == )
  let hash k = !k
end)

let notes : string Notes.t = Notes.create 4

let finalise () =
  let name = payload "finaliser" 200_000 in
  Gc.finalise (fun _ -> print_string name) key

(* After this, no collection clears what is weak. *)
let add_weak () =
  Weak.set weak 0 (Some (payload "weakly" 1000));
  Notes.add notes key (payload "live-key" 400_000);
  Notes.add notes (ref (Sys.opaque_identity 1)) (payload "dead-key" 1000)
[@@inline never]

let wait () =
  let local = payload "on-stack" 500_000 in
  Gc.full_major ();
  add_weak ();
  print_endline "ready";
  ignore (input_line stdin);
  print_string local
[@@inline never]

let () =
  finalise ();
  wait ()
