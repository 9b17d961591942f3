(* Keeps domains busy, with fibers that start, grow, yield and end. *)
open Effect.Deep

type _ Effect.t += Yield : unit Effect.t

let fiber i =
  let effc (type a) (e : a Effect.t) =
    match e with Yield -> Some (fun (k : (a, unit) continuation) -> continue k ()) | _ -> None
  in
  let body () =
    for _ = 1 to 5 do Effect.perform Yield done;
    if i land 7 = 0 then ignore (Work.sum 200);
    Work.step i
  in
  try_with (fun () -> try_with body () { effc = (fun _ -> None) }) () { effc }

let started = Atomic.make 0
let[@inline never] worker () = Atomic.incr started; Work.forever fiber; Atomic.decr started

let () =
  for _ = 1 to 2 do ignore (Domain.spawn worker) done;
  while Atomic.get started < 2 do Domain.cpu_relax () done;
  print_endline "ready";
  worker ();
  exit 1
