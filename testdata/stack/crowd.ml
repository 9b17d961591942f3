(* 200 threads, each 100 calls deep, that wait for one mutex. *)
let gate = Mutex.create ()
let waiting = ref 0
let rec descend n = if n = 0 then (incr waiting; Mutex.lock gate; 0) else 1 + descend (n - 1)

let () =
  Mutex.lock gate;
  for _ = 1 to 200 do ignore (Thread.create descend 100) done;
  while !waiting < 200 do Thread.delay 0.01 done;
  print_endline "ready";
  ignore (read_line ())
