(* Three tables that only their globals hold. The keys of none, a tenth and all of their
   entries hash alike. It prints the longest bucket of each, as Hashtbl.stats gives it. *)
let make alike =
  let table = Hashtbl.create 16 in
  for i = 1 to 900 do
    let zeroes = List.init 12 (fun _ -> 0) in
    Hashtbl.add table (if i <= alike then zeroes @ [ i ] else i :: zeroes) (String.make 100 'x')
  done;
  table

let even = make 0
let skewed = make 90
let single = make 900

let () =
  List.iter
    (fun (name, table) -> Printf.printf "%s %d\n" name (Hashtbl.stats table).max_bucket_length)
    [ ("even", even); ("skewed", skewed); ("single", single) ];
  print_endline "ready";
  ignore (read_line ())
