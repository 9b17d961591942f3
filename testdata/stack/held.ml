(* Strings that only a stack holds: that of a blocked thread, and that of
   a loop which never calls anything, and so has no frame descriptor. *)
external sleep : unit -> unit = "stub_sleep"

let started = ref false
let[@inline never] make text = Bytes.to_string (Bytes.of_string text)

let[@inline never] blocked () =
  let text = make "held by a blocked thread" in
  started := true;
  sleep ();
  print_endline text

let[@inline never] spin text =
  while String.unsafe_get text 0 <> '?' do () done;
  text

let[@inline never] main () =
  ignore (Thread.create blocked ());
  while not !started do Thread.delay 0.001 done;
  Thread.delay 0.01;
  let text = make "held by a running loop" in
  print_endline "ready";
  print_endline (spin text)

let () = main ()
