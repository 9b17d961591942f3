(* A task waits in a polymorphic function, and only [send] tells what its variables are. *)
open Lwt.Infix

type order = { item : string; quantity : int }
type urgency = Normal | Express

let[@inline never] later action subject option =
  Lwt_unix.sleep 3600. >>= fun () -> action subject option (*= later *)

let main customer =
  let send order urgency = Lwt_io.printf "%s: %d %s %b" customer order.quantity order.item (urgency = Express) in
  let urgency = if customer = "" then Normal else Express in
  let sent = later send { item = String.make 3 'x'; quantity = 2 } urgency in
  print_endline "ready";
  sent

let () = Lwt_main.run (main Sys.argv.(0))
