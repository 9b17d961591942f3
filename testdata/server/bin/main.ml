(* A web shop that keeps its state inside main. It leaks: pages are cached by
   their whole URL, and every visitor's URL is different. *)
open Lwt.Syntax
open Store
module Server = Cohttp_lwt_unix.Server

type context = {
  sessions : Session.table;
  render : string -> Page.t;
  log : Yojson.Safe.t Queue.t;
}

let handle ctx request =
  let uri = Cohttp.Request.uri request in
  let user = Option.value (Uri.get_query_param uri "user") ~default:"nobody" in
  let session = Session.find_or_open ctx.sessions user in
  session.cart <- (Uri.path uri, 1) :: session.cart;
  Queue.add (Session.to_json session) ctx.log;
  if Queue.length ctx.log > 200 then ignore (Queue.take ctx.log);
  let page = ctx.render (Uri.path_and_query uri) in
  Server.respond_string ~status:`OK ~body:page.html ()

let main () =
  let render = Memo.memoize Page.render in
  let ctx = { sessions = Session.table (); render; log = Queue.create () } in
  let callback _connection request _body = handle ctx request in
  let* socket, port = Traffic.listen () in
  let server = Server.create ~mode:(`TCP (`Socket socket)) (Server.make ~callback ()) in
  Lwt.pick [ server; Traffic.drive port ]

let () = Lwt_main.run (main ())
