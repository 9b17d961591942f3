(* Holds as many megabytes as its argument says. To each line of input it answers
   with the longest time, in milliseconds, that it stood still since the last. *)

let ballast =
  Array.init (1000 * int_of_string Sys.argv.(1)) (fun i -> String.make 980 (Char.chr (65 + (i mod 26))))

let rec tick last longest =
  let asked = match Unix.select [ Unix.stdin ] [] [] 0.0005 with [], _, _ -> false | _ -> true in
  let now = Unix.gettimeofday () in
  let longest = Float.max longest (now -. last) in
  if asked then (
    ignore (read_line ());
    Printf.printf "%.1f\n%!" (1000. *. longest));
  tick now (if asked then 0. else longest)

let () =
  print_endline "ready";
  tick (Unix.gettimeofday ()) 0.
