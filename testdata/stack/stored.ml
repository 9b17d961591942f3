(* A little of everything, for the snapshots that tests keep of another
   architecture. It ends in a signal handler, in a callback, beside a thread. *)
external sleep : unit -> unit = "stub_sleep"
external call : (unit -> unit) -> unit = "stub_call"
external signal : unit -> unit = "stub_signal"
external stack : int -> Printexc.raw_backtrace = "caml_get_current_callstack"

let table = Array.init 1000 (fun i -> (string_of_int i, float i /. 4., Int64.of_int i))
let started = ref false

let[@inline never] sleeper () =
  let text = String.concat " " [ "held by"; "a blocked thread" ] in
  Oracle.show "sleeper" (stack 100); started := true; sleep ();
  print_endline text

let () =
  ignore (Thread.create sleeper ());
  while not !started do Thread.delay 0.01 done;
  Thread.delay 0.1;
  Printf.printf "words %d\n" (Obj.reachable_words (Obj.repr table));
  call (fun () -> Oracle.show "handler" (stack 100); flush stdout; signal (); exit 1);
  exit 1
