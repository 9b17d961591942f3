(* The web shop that "camlscope demo" tours. It has a leak and a faulty C stub. *)
open Lwt.Syntax

type state = Browsing | Active of int | Paid of { total : float }
type session = { user : string; state : state; cart : (string * int) list }
type page = { url : string; body : string }
type audit = { mutable last_order : string }
type context = { sessions : session list; render : string -> page; audit : audit }

external record_order : audit -> int -> unit = "record_order"

let memoize f =
  let cache = Hashtbl.create 16 in
  fun key ->
    if not (Hashtbl.mem cache key) then Hashtbl.add cache key (f key);
    Hashtbl.find cache key

let render url =
  let items = List.init 50 (Printf.sprintf "<li>tea no. %d</li>") in
  { url; body = "<h1>" ^ url ^ "</h1>" ^ String.concat "" items }

let session user state cart = { user = String.lowercase_ascii user; state; cart }

let main () =
  let sessions =
    [
      session "Guest-1" (Active 3) [ ("tea", 2); ("mug", 1) ];
      session "Guest-2" (Paid { total = 31.5 }) [];
      session "Guest-3" Browsing [];
    ]
  in
  let ctx = { sessions; render = memoize render; audit = { last_order = "none" } } in
  let callback url = Lwt.return (ctx.render url).body in
  let* address = Http.serve callback in
  (* The request's number makes every URL a new one. *)
  let request n = Lwt.map ignore (Http.get address (Printf.sprintf "/search?q=tea&request=%d" n)) in
  let* () = Lwt_list.iter_s request (List.init 2500 Fun.id) in
  Gc.full_major ();
  record_order ctx.audit 2501;
  print_endline "ready";
  Lwt_unix.sleep 3600.

let () = Lwt_main.run (main ())
