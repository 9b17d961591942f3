(* Two transfers take the same two locks in opposite orders. *)
let checking = Mutex.create ()
let savings = Mutex.create ()
let holding = ref 0

let transfer from into =
  Mutex.lock from;
  incr holding;
  while !holding < 2 do Thread.delay 0.001 done;
  Mutex.lock into;
  Mutex.unlock into;
  Mutex.unlock from

let () =
  let save = Thread.create (transfer checking) savings in
  let spend = Thread.create (transfer savings) checking in
  Thread.delay 0.1;
  print_endline "ready";
  Thread.join save;
  Thread.join spend
