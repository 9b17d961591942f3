(* Values of a wrapped library, and of libraries that the system has installed. *)

exception Local of bool

let server = Mylib.Server.server
let errors = [ Local true; Mylib.Server.Down (Option.get Mylib.Server.Inner.x) ]
let json = Yojson.Safe.from_string {|{"a": [1, null, 2.5]}|}
let ident = Longident.Ldot (Lident "List", "map")
let parsed = Parse.expression (Lexing.from_string "f ~x:'c'")
let pending, resolver = (Lwt.wait () : bool Lwt.t * bool Lwt.u)
let waiting = Lwt.map not pending

let proxied =
  let outer, wake = Lwt.wait () and inner, finish = Lwt.wait () in
  let both = Lwt.bind outer (fun () -> inner) in
  Lwt.wakeup wake ();
  Lwt.wakeup finish 'p';
  (both, inner)

let failed : unit Lwt.t = Lwt.fail (Local false)
let numbers = Z.[ of_int 7; shift_left one 70 ]
let ratio = Q.of_ints 2 6
let base_list = Base.List.map [ 1; 2 ] ~f:(fun n -> Base.Option.some_if (n > 1) 'b')
let base_either : (bool, Base.Int.t) Base.Either.t = First true
let base_sexp = Base.Sexp.List [ Atom "a" ]
let base_map = Base.Map.singleton (module Base.String) "k" true

let () =
  print_endline "ready";
  ignore (read_line ())
