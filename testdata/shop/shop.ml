(* A small shop with fibers, which keeps its state in globals. It has a leak and a faulty C stub. *)

type audit = { mutable last_order : string }

external record_order : audit -> int -> unit = "shop_record_order"

let audit = { last_order = "none" }

let[@inline never] checkout order =
  Fiber.await_payment ();
  Printf.printf "order %d is paid\n" order

let[@inline never] serve request =
  (* The request's number makes every URL a new one. *)
  Server.render (Printf.sprintf "/search?q=tea&request=%d" request);
  if request mod 100 = 0 then Fiber.spawn (fun () -> checkout request)

let[@inline never] accept () =
  print_endline "ready";
  ignore (input_char stdin)

let () =
  for request = 1 to 2500 do serve request done;
  Gc.full_major ();
  record_order audit 2501;
  accept ()
