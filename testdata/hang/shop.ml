(* A web shop that stops answering once an item sells out. It prints its port. *)
open Lwt.Syntax
module Server = Cohttp_lwt_unix.Server

let main () =
  let stock = Hashtbl.of_seq (List.to_seq [ ("tea", 100); ("cake", 1) ]) in
  let lock = Lwt_mutex.create () in
  let reorder item =
    Lwt_mutex.with_lock lock (fun () ->
        Hashtbl.replace stock item 10;
        Lwt_io.eprintl ("reordered " ^ item))
  in
  let buy item =
    Lwt_mutex.with_lock lock (fun () ->
        let left = Hashtbl.find stock item - 1 in
        Hashtbl.replace stock item left;
        let+ () = if left = 0 then reorder item else Lwt.return_unit in
        Printf.sprintf "%s: %d left\n" item left)
  in
  let callback _connection request _body =
    let* body = buy (Filename.basename (Cohttp.Request.resource request)) in
    Server.respond_string ~status:`OK ~body ()
  in
  let socket = Lwt_unix.socket PF_INET SOCK_STREAM 0 in
  let* () = Lwt_unix.bind socket (ADDR_INET (Unix.inet_addr_loopback, 0)) in
  Lwt_unix.listen socket 16;
  (match Lwt_unix.getsockname socket with
  | ADDR_INET (_, port) -> Printf.printf "%d\n%!" port
  | ADDR_UNIX _ -> ());
  Server.create ~mode:(`TCP (`Socket socket)) (Server.make ~callback ())

let () = Lwt_main.run (main ())
