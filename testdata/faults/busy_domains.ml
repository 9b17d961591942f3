type _ Effect.t += Pause : unit Effect.t

let shared = Array.make 64 Chores.Leaf

(* OCaml 5.4.1 crashes in caml_ephe_clean after some minutes, if domains that end leave ephemerons. *)
let local =
  Domain.DLS.new_key (fun () -> Chores.create ~ephemerons:(Domain.is_main_domain () || Sys.ocaml_version < "5.4") ())

(* Fibers take turns, each holding young values while it is parked. *)
let fibers rounds =
  let parked = Queue.create () in
  let effc (type a) (e : a Effect.t) =
    match e with
    | Pause -> Some (fun (k : (a, unit) Effect.Deep.continuation) -> Queue.push (fun () -> Effect.Deep.continue k ()) parked)
    | _ -> None
  in
  let between i =
    if i land 7 = 0 then begin
      let held = Chores.tree 2 in
      Effect.perform Pause;
      shared.(i / 8 land 63) <- held
    end
  in
  for _ = 1 to 8 do
    Effect.Deep.try_with (Chores.work ~between (Domain.DLS.get local)) rounds { effc }
  done;
  while not (Queue.is_empty parked) do Queue.pop parked () done

let () =
  print_endline "ready";
  while true do
    let others = List.init 2 (fun i -> Domain.spawn (fun () -> fibers (100 + (i * 200)))) in
    fibers 400;
    List.iter Domain.join others
  done
