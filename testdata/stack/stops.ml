(* Stops in one kind of place after another. Before each it prints its stack
   under that place's name. *)
external block : unit -> unit = "stub_block"
external noalloc : unit -> unit = "stub_noalloc" [@@noalloc]
external sleep : unit -> unit = "stub_sleep"
external call : (unit -> unit) -> unit = "stub_call"
external signal : unit -> unit = "stub_signal"
external doomed : unit -> Obj.t = "stub_doomed"
external stack : int -> Printexc.raw_backtrace = "caml_get_current_callstack"

let steps = ref 0
let show key raw = Oracle.show key raw; flush stdout
let[@inline never] blocked key = show key (stack 1000); block (); incr steps
let[@inline always] inlined key =
  blocked key;
  incr steps

module Nested = struct
  let rec down n key =
    let held = "held by frame " ^ string_of_int n in
    (try if n = 0 then inlined key else down (n - 1) key with Exit -> ());
    steps := !steps + String.length held
end

let[@inline never] in_callback () =
  call (fun () ->
      List.iter (fun key -> call (fun () -> blocked key; incr steps); incr steps) [ "callback" ];
      incr steps);
  incr steps

let[@inline never] in_noalloc () = show "noalloc" (stack 1000); noalloc (); incr steps
let[@inline never] in_handler () = show "handler" (stack 1000); signal (); incr steps

let[@inline never] in_collector () =
  show "collector" (stack 1000); ignore (doomed ()); Gc.minor (); Gc.full_major (); incr steps

let[@inline never] in_finaliser () =
  Gc.finalise (fun _ -> blocked "finaliser"; incr steps) (ref 0);
  Gc.full_major ();
  incr steps

let started = ref false
let[@inline never] sleeper () = show "sleeper" (stack 1000); started := true; sleep (); incr steps

let () =
  ignore (Thread.create (fun () -> sleeper (); incr steps) ());
  while not !started do Thread.delay 0.001 done;
  Nested.down 3 "blocked";
  in_callback ();
  in_noalloc ();
  in_handler ();
  in_collector ();
  in_finaliser ()
