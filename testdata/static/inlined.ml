(* Frames and closures that flambda reshapes. Every string is the name of the variable
   that holds it, so that a wrong name shows. *)

let fresh text = String.sub (Sys.opaque_identity text) 0 (String.length text)
let[@inline never] keep x = ignore (Sys.opaque_identity x)
let[@inline never] use (x : string) = keep x
let callbacks : (unit -> unit) list ref = ref []
let[@inline never] register f = callbacks := f :: !callbacks

let[@inline never] wait () =
  print_endline "ready";
  ignore (input_line stdin)

(* The standard library has functions of these names, of which copies are made here. *)
let[@inline never] iter first_decoy second_decoy = use first_decoy; use second_decoy

(* A copy of this one is specialised to its first argument, which it then lacks. *)
let rec repeat action label suffix n =
  if n = 0 then action () else repeat action label suffix (n - 1);
  use label;
  use suffix

let make_handler greeting = fun name () -> use greeting; use name

let[@inline never] handlers host port user =
  register (fun () -> use user; use host; use port);
  register (fun () -> use port; use user);
  register (make_handler (fresh "greeting") (fresh "name"));
  let rec ping () = use host; pong () and pong () = use user; ping () in
  register ping;
  register pong

let[@inline never] serve left (pair : string * string) right =
  let first, second = pair in
  List.iter
    (fun item ->
      repeat (fun () -> wait (); use left) (fresh "label") (fresh "suffix") (Sys.opaque_identity 2);
      use item;
      use right)
    (Sys.opaque_identity [ fresh "item" ]);
  use first;
  use second

let () =
  handlers (fresh "host") (fresh "port") (fresh "user");
  serve (fresh "left") (fresh "first", fresh "second") (fresh "right");
  iter (fresh "first_decoy") (fresh "second_decoy");
  List.iter (fun f -> f ()) !callbacks
