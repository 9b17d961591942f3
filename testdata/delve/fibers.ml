(* A call on a fiber whose stack moves under the debugger, and a second domain. *)

type _ Effect.t += Ask : int Effect.t

let rec grow n = if n = 0 then 0 else 1 + grow (n - 1)

let[@inline never] worker label =
  let deep = grow 50_000 in
  let answer = Effect.perform Ask in
  Printf.printf "%s %d\n%!" label (deep + answer);
  answer

let[@inline never] schedule label =
  Effect.Deep.try_with worker label
    { effc = (fun (type a) (e : a Effect.t) ->
        match e with
        | Ask -> Some (fun (k : (a, _) Effect.Deep.continuation) -> Effect.Deep.continue k 7)
        | _ -> None) }
  + 1

let () =
  let first = schedule "main" in
  let second = Domain.join (Domain.spawn (fun () -> schedule "domain")) in
  exit (first - second)
