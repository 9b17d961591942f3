(* Parks fibers, and then stops inside a callback inside nested fibers. *)
open Effect.Deep

external block : unit -> unit = "stub_block"
external call : (unit -> unit) -> unit = "stub_call"
external stack : int -> Printexc.raw_backtrace = "caml_get_current_callstack"

type _ Effect.t += Park : unit Effect.t

let steps = ref 0
let parked : (unit, unit) continuation list ref = ref []
let[@inline never] nest f = try_with f () { effc = (fun _ -> None) }; incr steps

let[@inline never] spawn keep f =
  let effc (type a) (e : a Effect.t) =
    match e with
    | Park -> Some (fun (k : (a, unit) continuation) -> if keep then parked := k :: !parked)
    | _ -> None
  in
  try_with f () { effc }

let[@inline never] park size =
  let buffer = Bytes.make size 'x' in
  Effect.perform Park;
  steps := !steps + Bytes.length buffer

let[@inline never] blocked key = Oracle.show key (stack 1000); flush stdout; block (); incr steps

let[@inline never] around () =
  Oracle.show "around" (stack 1000); call (fun () -> blocked "callback"; incr steps);
  incr steps

let () =
  spawn true (fun () -> park 1);
  continue (List.hd !parked) ();
  for _ = 1 to 7 do spawn true (fun () -> park 100_000; incr steps) done;
  Oracle.show "many" (get_callstack (List.hd !parked) 1000);
  for _ = 1 to 2 do spawn true (fun () -> nest (fun () -> park 100_000; incr steps); incr steps) done;
  Oracle.show "nested" (get_callstack (List.hd !parked) 1000);
  spawn false (fun () -> park 1);
  nest (fun () -> nest (fun () -> blocked "running"; incr steps); incr steps);
  nest (fun () -> nest (fun () -> around (); incr steps); incr steps);
  nest (fun () -> around (); incr steps)
