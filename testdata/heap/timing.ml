(* What the programs of scripts/bench-heap have in common. *)

let runs = Option.fold ~none:3 ~some:int_of_string (Sys.getenv_opt "RUNS")

let time name f =
  let once _ =
    let start = Unix.gettimeofday () in
    ignore (f ());
    Unix.gettimeofday () -. start
  in
  Printf.printf "%s %.3f\n" name (List.fold_left min infinity (List.init runs once))

(* Naps until a line arrives, and returns the longest that one nap took. *)
let rec longest_pause longest =
  let start = Unix.gettimeofday () in
  let input, _, _ = try Unix.select [ Unix.stdin ] [] [] 0.002 with Unix.Unix_error _ -> ([], [], []) in
  let longest = max longest (Unix.gettimeofday () -. start) in
  if input = [] then longest_pause longest
  else (
    ignore (input_line stdin);
    longest)

(* Prints how long the runtime takes to count and to mark a value, and then, for
   each line on its input, how long the program has been kept from running. *)
let serve value : unit =
  Gc.full_major ();
  time "major" Gc.major;
  time "reachable_words" (fun () -> Obj.reachable_words value);
  print_endline "ready";
  while true do
    Printf.printf "pause %.3f\nready\n%!" (longest_pause 0.)
  done
