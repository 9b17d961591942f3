(* A hundred fibers wait for ever, and only their stacks hold their buffers. *)

type _ Effect.t += Park : unit Effect.t

let waiting : (unit, unit) Effect.Deep.continuation Queue.t = Queue.create ()

let worker i =
  let buffer = Printf.sprintf "fiber-%03d" i ^ String.make 10_000 '.' in
  Effect.perform Park;
  print_string buffer

let park (type a) (e : a Effect.t) =
  match e with
  | Park -> Some (fun (k : (a, unit) Effect.Deep.continuation) -> Queue.add k waiting)
  | _ -> None

let () =
  for i = 1 to 100 do Effect.Deep.try_with worker i { effc = park } done;
  print_endline "ready";
  ignore (input_line stdin);
  ignore (Sys.opaque_identity waiting)
