(* Eio fibers that wait in every known way. A comment (*= NAME *) marks the line
   at which the fiber of that name waits. The argument "linux" chooses io_uring. *)

open Eio.Std

let keep x = ignore (Sys.opaque_identity x)

type job = { id : int; payload : string }
type _ Effect.t += Park : unit Effect.t

let jobs : job Eio.Stream.t = Eio.Stream.create 100
let lock = Eio.Mutex.create ()

let holder () =
  Eio.Mutex.use_rw ~protect:true lock (fun () -> keep (Promise.await (fst (Promise.create ())) + 1) (*= holder *))

let waiter () = keep (Eio.Mutex.use_ro lock (fun () -> 1) + 1) (*= waiter *)

let transfer first second =
  Eio.Mutex.use_ro first (fun () ->
      Fiber.yield ();
      keep (Eio.Mutex.use_ro second (fun () -> 1) + 1) (*= transfer *))

let parked : (unit, unit) Effect.Deep.continuation Queue.t = Queue.create ()

let park () =
  let effc (type a) (e : a Effect.t) : ((a, unit) Effect.Deep.continuation -> unit) option =
    match e with Park -> Some (fun k -> Queue.add k parked) | _ -> None
  in
  Effect.Deep.try_with (fun () -> Effect.perform Park; keep "" (*= parked *)) () { effc }

let main clock =
  Switch.run @@ fun sw ->
  let fork = Fiber.fork ~sw in
  let reply, replier = Promise.create () and changed = Eio.Condition.create () and slots = Eio.Semaphore.make 0 in
  let empty = Eio.Stream.create 1 and full = Eio.Stream.create 1 and direct = Eio.Stream.create 0 in
  let a = Eio.Mutex.create () and b = Eio.Mutex.create () in
  let source, sink = Eio_unix.pipe sw in
  List.iter (fun id -> Eio.Stream.add jobs { id; payload = "x" }) [ 1; 2; 3 ];
  Eio.Stream.add full 0;
  List.iter fork [ holder; waiter; waiter; waiter; waiter; (fun () -> transfer a b); (fun () -> transfer b a) ];
  fork (fun () -> keep (Promise.await reply + 1) (*= promise *));
  fork (fun () -> Eio.Condition.await_no_mutex changed; keep "" (*= condition *));
  fork (fun () -> Eio.Semaphore.acquire slots; keep "" (*= semaphore *));
  fork (fun () -> keep (Eio.Stream.take empty + 1); keep empty (*= taker *));
  fork (fun () -> Eio.Stream.add full 1; keep "" (*= putter *));
  fork (fun () -> keep (Eio.Stream.take direct + 1) (*= direct *));
  fork (fun () -> keep (Eio.Flow.single_read source (Cstruct.create 1) + 1) (*= reader *));
  fork (fun () -> keep (Eio_unix.run_in_systhread (fun () -> Unix.sleep 3600; 1) + 1) (*= job *));
  fork (fun () -> keep (Fiber.await_cancel () + 1) (*= idle *));
  fork (fun () ->
      Eio.Time.sleep clock 3600.; (*= sleeper *)
      keep (replier, changed, slots, empty, full, direct, sink, parked));
  park ();
  Eio.Time.sleep clock 0.05;
  print_endline "ready"

let () =
  if Array.mem "linux" Sys.argv then Eio_linux.run (fun env -> main env#clock)
  else Eio_posix.run (fun env -> main env#clock)
