(* The state of a small web shop. Its cache of rendered pages is never emptied. *)

module Stock = Map.Make (String)

type state = Browsing | Active of int | Paid of { total : float }
type session = { user : string; state : state; cart : (string * int) list }
type page = { url : string; body : string; mutable hits : int }

let banner = String.concat "/" [ "teashop"; "2.1" ]
let stock = Stock.of_seq (List.to_seq [ ("tea", 40); ("kettle", 3); ("mug", 12) ])

let sessions =
  [
    { user = "guest-1"; state = Active 3; cart = [ ("tea", 2); ("mug", 1) ] };
    { user = "guest-2"; state = Paid { total = 31.5 }; cart = [] };
    { user = "guest-3"; state = Browsing; cart = [] };
  ]

let cache : (string, page) Hashtbl.t = Hashtbl.create 16

let html () = "<ul>" ^ String.concat "" (List.init 50 (Printf.sprintf "<li>tea no. %d</li>")) ^ "</ul>"

let render url =
  match Hashtbl.find_opt cache url with
  | Some page -> page.hits <- page.hits + 1
  | None -> Hashtbl.add cache url { url; body = "<h1>" ^ url ^ "</h1>" ^ html (); hits = 1 }
