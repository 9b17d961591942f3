(* Drops some continuations, keeps others, and lets yet others finish. *)
type _ Effect.t += Park : unit Effect.t

let job i = Effect.perform Park; print_int i
let chore i = Effect.perform Park; ignore (Sys.opaque_identity i)
let kept : (unit, unit) Effect.Deep.continuation list ref = ref []

let start f (handle : (unit, unit) Effect.Deep.continuation -> unit) =
  let effc (type a) (e : a Effect.t) : ((a, unit) Effect.Deep.continuation -> unit) option =
    match e with Park -> Some handle | _ -> None
  in
  Effect.Deep.try_with f 0 { effc }

let () =
  for _ = 1 to 2000 do start job ignore done;
  for _ = 1 to 1500 do start chore (fun k -> kept := k :: !kept) done;
  let finished = List.filteri (fun i _ -> i >= 500) !kept in
  kept := List.filteri (fun i _ -> i < 500) !kept;
  List.iter (fun k -> Effect.Deep.continue k ()) finished;
  Gc.full_major ();
  print_endline "dropped 2000\nparked 500\nready";
  ignore (read_line ())
