(* Values whose declared types are variables. *)
type page = { title : string; hits : int }
type mode = Quiet | Loud
type packed = Packed : 'v * ('v -> unit) -> packed

let[@inline never] use v = ignore (Sys.opaque_identity v)
let[@inline never] page title = { title; hits = String.length title }

let[@inline never] memoize f =
  let cache = Hashtbl.create 1 in
  fun (key : string) ->
    if not (Hashtbl.mem cache key) then Hashtbl.add cache key (f key);
    Hashtbl.find cache key

let render = memoize (fun title -> page title)
let[@inline never] pack v f = Packed (v, f)
let packed = pack (page "packed") (fun p -> print_string p.title)

let[@inline never] wait () =
  print_endline "ready";
  use (read_line ())

let[@inline never] apply f subject mode =
  wait ();
  f subject mode

let[@inline never] main () =
  use (render "home");
  let outer = page "outer" in
  apply (Sys.opaque_identity (fun p mode -> if mode = Loud then print_string p.title)) (page "framed") (Sys.opaque_identity Loud);
  use outer

let () = main ()
