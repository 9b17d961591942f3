(* A server in miniature, with one of each thing that the runtime keeps a list of. *)

type session = { user : string; mutable hits : int list }

exception Refused of string

let sessions : (int, session) Hashtbl.t = Hashtbl.create 16
let lock = Mutex.create ()
let changed = Condition.create ()
let cache = Weak.create 2
let started = Atomic.make 0

let[@inline never] checkout () =
  Atomic.incr started;
  Mutex.lock lock;
  Mutex.unlock lock

let[@inline never] watch () =
  let own = Mutex.create () in
  Mutex.lock own;
  Atomic.incr started;
  while true do Condition.wait changed own done

let[@inline never] follow thread =
  Atomic.incr started;
  Thread.join thread;
  Atomic.decr started

let[@inline never] serve pending =
  print_endline "ready";
  ignore (input_line stdin);
  List.length (Sys.opaque_identity pending)

let () =
  for i = 1 to 200 do
    Hashtbl.add sessions i { user = "user" ^ string_of_int i; hits = List.init (i mod 7) Fun.id }
  done;
  Weak.set cache 0 (Some (Hashtbl.find sessions 1));
  let farewell = Bytes.make 3000 'f' in
  Gc.finalise (fun _ -> print_bytes farewell) (Hashtbl.find sessions 2);
  Callback.register "greeting" (Bytes.make 5000 'g', Array.make (Sys.opaque_identity 0) "");
  Callback.register_exception "refused" (Refused "");
  let note = Bytes.make 2500 's' in
  Sys.set_signal Sys.sigusr1 (Signal_handle (fun _ -> print_bytes note));
  Mutex.lock lock;
  let first = Thread.create checkout () in
  ignore (Thread.create watch ());
  ignore (Thread.create follow first);
  while Atomic.get started < 3 do Thread.delay 0.01 done;
  Thread.delay 0.05;
  Gc.full_major ();
  exit (serve (List.init 100 (fun i -> String.make i 'p')))
