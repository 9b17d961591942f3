(* Lwt tasks that wait in every known way. A comment (*= NAME *) marks the line
   at which the task of that name goes on. With the argument "select" it uses that
   engine, and with a number it only starts that many tasks. *)

open Lwt.Infix

let ( let* ) = Lwt.bind
let keep x = ignore (Sys.opaque_identity x)
let say text = keep (String.uppercase_ascii text); Lwt.return_unit
let start = Lwt.async
let forever () = Lwt_unix.sleep 3600.

let checkout lock upstream order =
  Lwt_mutex.with_lock lock (fun () ->
      upstream >>= fun quote -> say (order ^ quote) (*= checkout *))

let refund lock order =
  Lwt_mutex.with_lock lock (fun () -> say (order ^ "!") (*= refund *))

let nested () =
  let inner () = forever () >>= fun () -> say (string_of_int 1) (*= inner *) in
  let guarded () = Lwt.catch inner (fun e -> say (Printexc.to_string e) (*= handler *)) in
  let cleaned () = Lwt.finalize guarded (fun () -> say (string_of_int 2) (*= finaliser *)) in
  let* () = cleaned () in say (string_of_int 3) (*= outer *)

let extension () =
  let%lwt () = forever () in say (string_of_int 4) (*= extension *)

let rec recursion depth =
  if depth = 0 then forever () else recursion (depth - 1) >>= fun () -> say (string_of_int depth) (*= recursion *)

let reader () =
  let input, output = Lwt_io.pipe () in
  Lwt_io.read_line input >>= fun line -> Lwt_io.write output (line ^ "") >>= Lwt.return (*= reader *)

let writer () =
  let input, output = Lwt_unix.pipe () in
  let rec fill () =
    Lwt_unix.write output (Bytes.create 65536) 0 65536 >>= fun n -> keep (input, string_of_int n); fill () (*= writer *)
  in
  fill ()

let joined () =
  let part name = Lwt_unix.sleep 7200. >>= fun () -> say (name ^ "") (*= part *) in
  Lwt.join [ part "a"; part "b"; part "c" ] >>= fun () -> say (string_of_int 5) (*= joined *)

let timed reply =
  Lwt.pick [ reply; Lwt_unix.timeout 1800. ] >>= fun text -> say (text ^ "") (*= timed *)

let shared () =
  let fetch = forever () >|= fun () -> String.make 1 '6' ^ "" (*= fetch *) in
  let use name = fetch >>= fun text -> say (name ^ text) (*= shared *) in
  start (fun () -> use "a");
  use "b"

let transfer first second name =
  Lwt_mutex.with_lock first (fun () ->
      Lwt.pause () >>= fun () -> Lwt_mutex.with_lock second (fun () -> say (name ^ "") (*= transfer *)))

(* This order of locks is wrong too, but the timeout will end the wait. *)
let patient first second =
  Lwt_mutex.with_lock first (fun () ->
      Lwt.pause () >>= fun () ->
      Lwt_unix.with_timeout 3600. (fun () -> Lwt_mutex.with_lock second (fun () -> say (string_of_int 7) (*= patient *))))

let left = Lwt_mutex.create ()
let right = Lwt_mutex.create ()

let left_first () =
  let* () = Lwt_mutex.lock left in
  let* () = Lwt.pause () in
  Lwt_mutex.lock right >|= fun () -> Lwt_mutex.unlock right; Lwt_mutex.unlock left; keep "" (*= left_first *)

let right_first () =
  let* () = Lwt_mutex.lock right in
  let* () = Lwt.pause () in
  Lwt_mutex.lock left >|= fun () -> Lwt_mutex.unlock left; Lwt_mutex.unlock right; keep "" (*= right_first *)

let exhausting pool =
  Lwt_pool.use pool (fun () ->
      Lwt.pause () >>= fun () -> Lwt_pool.use pool (fun () -> say (string_of_int 8) (*= exhausting *)))

let lost () = fst (Lwt.wait ()) >>= fun text -> say (text ^ "") (*= lost *)
let kept () = fst (Lwt.task ()) >>= fun text -> say (text ^ "") (*= kept *)

(* The program keeps these two promises, and the resolver of the second alone. *)
let unanswered = fst (Lwt.wait ())
let answered, answerer = Lwt.wait ()
let global () = unanswered >>= fun text -> say (text ^ "") (*= global *)
let hopeful () = answered >>= fun text -> say (text ^ "") (*= hopeful *)

let rec circular = lazy (Lwt.pause () >>= fun () -> Lazy.force circular >>= fun text -> say (text ^ "") >|= fun () -> "" (*= circular *))

let second_reader () =
  let input, output = Lwt_io.pipe () in
  start (fun () -> Lwt_io.read_line input >>= Lwt_io.write output);
  Lwt_io.read_line input >>= fun line -> say (line ^ "") (*= second_reader *)

let producer (push : int Lwt_stream.bounded_push) () = push#push 1 >>= fun () -> say (String.make 1 'p' ^ "") (*= producer *)

let mutual () =
  let ping, answer_ping = Lwt.wait () and pong, answer_pong = Lwt.wait () in
  start (fun () -> ping >|= fun () -> Lwt.wakeup answer_pong (); keep "" (*= ping *));
  pong >|= fun () -> Lwt.wakeup answer_ping (); keep "" (*= pong *)

let child () =
  let reads, writes = Unix.pipe ~cloexec:true () in
  let pid = Unix.create_process "/bin/cat" [| "cat" |] reads Unix.stdout Unix.stderr in
  Lwt_unix.waitpid [] pid >|= fun _ -> Unix.close writes; keep "" (*= child *)

let job () =
  let reads, writes = Unix.pipe ~cloexec:true () in
  Lwt_preemptive.detach (Unix.read reads (Bytes.create 1) 0) 1 >|= fun _ -> Unix.close writes; keep "" (*= job *)

let every_kind () =
  let lock = Lwt_mutex.create () and upstream, answer = Lwt.wait () in
  start (fun () -> checkout lock upstream "ORD-1");
  List.iter (fun order -> start (fun () -> refund lock order)) [ "ORD-2"; "ORD-3" ];
  let reply, replier = Lwt.task () in
  let changed = Lwt_condition.create () and box = Lwt_mvar.create_empty () and full = Lwt_mvar.create 0 in
  let events, push = Lwt_stream.create () in
  start (fun () -> Lwt_condition.wait changed >>= fun text -> say (text ^ "") (*= condition *));
  start (fun () -> Lwt_mvar.take box >>= fun text -> say (text ^ "") (*= taker *));
  start (fun () -> Lwt_mvar.put full 1 >>= fun () -> say (string_of_int 9) (*= putter *));
  start (fun () -> Lwt_stream.iter_s (fun text -> say (text ^ "") (*= consumer *)) events);
  let a = Lwt_mutex.create () and b = Lwt_mutex.create () and c = Lwt_mutex.create () and d = Lwt_mutex.create () in
  let pool = Lwt_pool.create 2 Lwt.return and bounded, bounded_push = Lwt_stream.create_bounded 0 in
  List.iter start
    [ nested; extension; (fun () -> recursion 5000); reader; writer; joined; (fun () -> timed reply); shared;
      (fun () -> transfer a b "ab"); (fun () -> transfer b a "ba"); (fun () -> patient c d); (fun () -> patient d c);
      left_first; right_first; (fun () -> exhausting pool); (fun () -> exhausting pool); child; job; global; hopeful;
      second_reader; producer bounded_push ];
  ignore (Lazy.force circular);
  let (captured : string Lwt.t) = fst (Lwt.wait ()) in
  start (fun () -> captured >>= fun text -> say (text ^ "") (*= captured *));
  let unresolved = kept () in
  let* () = Lwt_unix.sleep 0.05 in
  (* The next two are garbage at once. With an empty minor heap, no collection takes them before the stop. *)
  Gc.minor ();
  start lost;
  start mutual;
  print_endline "ready";
  forever () >|= fun () -> Lwt.wakeup answer ""; (*= main *)
  keep (replier, changed, box, full, push, unresolved, captured, bounded, a, b, pool)

let many n =
  let lock = Lwt_mutex.create () in
  let task i = Lwt_mutex.with_lock lock forever >>= fun () -> say (string_of_int i) (*= many *) in
  let all = Lwt.join (List.init n task) in
  print_endline "ready";
  all

let () =
  match List.tl (Array.to_list Sys.argv) with
  | [] -> Lwt_main.run (every_kind ())
  | [ "select" ] -> Lwt_engine.set (new Lwt_engine.select); Lwt_main.run (every_kind ())
  | n :: _ -> Lwt_main.run (many (int_of_string n))
