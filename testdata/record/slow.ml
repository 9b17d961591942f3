(* Prices orders for ever, and is slower than it should be. *)

type order = { customer : string; items : (string * int) list }

let catalogue = List.init 5_000 (fun i -> (Printf.sprintf "sku-%05d" i, 100 + i))

let price (sku, quantity) =
  let each = List.assoc sku catalogue in
  each * quantity

let invoice order =
  let text = ref order.customer in
  let add item = text := !text ^ Printf.sprintf "%s %d\n" (fst item) (price item) in
  List.iter add order.items;
  !text

let random_order () =
  let item _ = (Printf.sprintf "sku-%05d" (Random.int 5_000), 1 + Random.int 3) in
  { customer = "ada\n"; items = List.init 2_000 item }

let () =
  while true do
    ignore (Sys.opaque_identity (invoice (random_order ())))
  done
