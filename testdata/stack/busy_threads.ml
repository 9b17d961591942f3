(* Keeps systhreads busy. *)
let started = ref 0
let[@inline never] worker () = incr started; Work.forever ignore; decr started

let () =
  for _ = 1 to 2 do ignore (Thread.create worker ()) done;
  while !started < 2 do Thread.yield () done;
  print_endline "ready";
  worker ();
  exit 1
