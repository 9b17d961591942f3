(* A scheduler whose fibers all wait for something that never comes. *)
open Effect.Deep

type _ Effect.t += Wait : unit Effect.t

let waiting : (unit, unit) continuation Queue.t = Queue.create ()

let spawn task =
  let effc (type a) (e : a Effect.t) =
    match e with
    | Wait -> Some (fun (k : (a, unit) continuation) -> Queue.push k waiting)
    | _ -> None
  in
  try_with task () { effc }

let[@inline never] serve client =
  let request = "request from client " ^ string_of_int client in
  Effect.perform Wait;
  print_endline request

let[@inline never] flush_log () =
  Effect.perform Wait;
  flush stderr

let () =
  for client = 1 to 500 do spawn (fun () -> serve client) done;
  spawn flush_log;
  print_endline "ready";
  ignore (read_line ())
