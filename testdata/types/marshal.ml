(* Writes marshalled messages to the file named on the command line. *)

let () =
  let out = open_out_bin Sys.argv.(1) in
  let shared = String.make 300 's' in
  let rec ring = 1 :: 2 :: ring in
  output_value out [ 0; 63; 64; -1; 40_000; -40_000; 1 lsl 29; max_int; min_int ];
  output_value out ("", shared, 1.5, [| 1.; 2. |], 1l, 2L, 3n, [||], Error shared, Array.make 20 "x");
  output_value out ring;
  output_value out (List.init 300_000 Fun.id |> List.fold_left (fun inner n -> Obj.repr (inner, n)) (Obj.repr 0));
  close_out out
