(* Threads that end after the debugger has stopped in them. *)

let[@inline never] work job = print_endline job
let[@inline never] rec count_down n = if n > 0 then (print_int n; count_down (n - 1))
let[@inline never] ( +! ) a b = a + b
let twice n = n * 2
let finished = ref 0

let () =
  List.iter (fun job -> Thread.join (Thread.create work job); incr finished) [ "first"; "second" ];
  (* A thread outlasts its join, and the debugger must meet its end. *)
  let tasks () = Array.length (Sys.readdir "/proc/self/task") in
  while tasks () > 2 do Thread.delay 0.001 done;
  count_down (twice !finished +! -1)
