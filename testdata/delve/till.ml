(* A shop's till, with one of each kind of function that a debugger meets. *)

type order = { item : string; count : int }

exception Sold_out of string

let prices = [ ("tea", 3); ("cake", 5) ]
let takings = ref 0 and turns = ref 0

let[@inline never] price item =
  try List.assoc item prices
  with Not_found -> raise (Sold_out item)

let[@inline never] handle order =
  let each = price order.item in
  let total = each * order.count in
  takings := !takings + total;
  Printf.printf "%s: %d\n%!" order.item total;
  Some total

let[@inline never] serve orders =
  List.iter
    (fun order ->
      try ignore (handle order)
      with Sold_out item ->
        print_endline ("no " ^ item))
    orders

let[@inline never] area (width, height) = width * height
let[@inline never] shift (x, y) by = (x + by, y + by)

let[@inline never] greet ?(greeting = "hello") ~name ?title () =
  String.concat " " (greeting :: Option.to_list title @ [ name ])

let[@inline never] many a b c d e f g h i j k l =
  [ a; b; c; d; e; f; g; h; i; j; int_of_float k; String.length l ]

let[@inline never] discounter percent reason =
  let rate = 100 - percent in
  let[@inline never] discount amount = (reason, amount * rate / 100) in
  List.map discount [ 200; 300 ]

let rec depth n =
  if n = 0 then 0
  else
    let below = depth (n - 1) in
    below + 1

module Drawer = struct
  let[@inline never] close coins = print_int (Array.length coins); print_newline ()
end

external apply_in_c : (order -> int option) -> order -> int option = "till_apply"
external crash : unit -> unit = "till_crash"

let day () =
  serve [ { item = "tea"; count = 1 }; { item = "pie"; count = 2 }; { item = "cake"; count = 3 } ];
  ignore (area (3, 4));
  ignore (shift (1, 2) 10);
  ignore (greet ~name:"Ada" ());
  ignore (many 1 2 3 4 5 6 7 8 9 10 11.5 "twelve");
  ignore (discounter 25 "sale");
  ignore (depth 5);
  Drawer.close (Array.init 1000 (fun i -> i * i));
  ignore (apply_in_c handle { item = "tea"; count = 4 })

let () =
  match Sys.argv with
  | [| _; "crash" |] -> crash ()
  | [| _; "uncaught" |] -> ignore (price "soup")
  | [| _; "wait" |] ->
      while true do
        print_endline "ready";
        ignore (handle { item = read_line () ^ "cake"; count = 7 })
      done
  | [| _; "spin" |] ->
      print_endline "ready";
      while true do ignore (Sys.opaque_identity (ref (area (1, 2)))); incr turns done
  | _ -> day ()
