open Lwt.Infix

let ( let* ) = Lwt.bind
let rec pauses n = if n = 0 then Lwt.return () else Lwt.pause () >>= fun () -> Gc.minor (); pauses (n - 1)

let[@inline never] job name delay =
  let* () = pauses delay in
  let label = name ^ "!" in
  pauses delay >>= fun () ->
  print_endline label;
  Lwt.return delay

let () =
  let slow = job "slow" 3 in
  let quick = job "quick" 1 in
  ignore (Lwt_main.run (Lwt.both slow quick))
