(* Threads that wait for different things. Each line of input starts one more, that spins. *)

let lock = Mutex.create ()
let[@inline never] contend () = Mutex.lock lock; print_endline "locked"
let[@inline never] nap () = while true do Unix.sleepf 1000. done

let[@inline never] await () =
  let m = Mutex.create () in
  Mutex.lock m;
  while true do Condition.wait (Condition.create ()) m done

(* A stop starts this timeout afresh, so it expires only if the thread is left alone. *)
let timeouts = ref 0
let[@inline never] time_out () =
  let socket, _ = Unix.socketpair Unix.PF_UNIX Unix.SOCK_STREAM 0 in
  Unix.setsockopt_float socket Unix.SO_RCVTIMEO 0.1;
  while true do
    try ignore (Unix.read socket (Bytes.create 1) 0 1) with Unix.Unix_error (Unix.EAGAIN, _, _) -> incr timeouts
  done

let[@inline never] latecomer () = while true do ignore (Sys.opaque_identity (ref 0)) done

let () =
  Mutex.lock lock;
  List.iter (fun f -> ignore (Thread.create f ())) [ contend; nap; await; time_out ];
  while true do
    Printf.printf "timeouts %d\nready\n%!" !timeouts;
    if input_line stdin = "spin" then ignore (Thread.create latecomer ())
  done
