(* Just enough HTTP: one GET to a connection. *)
open Lwt.Syntax

let serve callback =
  let socket = Lwt_unix.socket PF_INET SOCK_STREAM 0 in
  let any_port = Unix.ADDR_INET (Unix.inet_addr_loopback, 0) in
  let+ _server =
    Lwt_io.establish_server_with_client_address ~fd:socket any_port (fun _ (input, output) ->
        let* line = Lwt_io.read_line input in
        let* body = Scanf.sscanf line "GET %s" callback in
        Lwt_io.write output ("HTTP/1.0 200 OK\r\n\r\n" ^ body))
  in
  Lwt_unix.getsockname socket

let get address url =
  Lwt_io.with_connection address (fun (input, output) ->
      let* () = Lwt_io.write output ("GET " ^ url ^ " HTTP/1.0\r\n") in
      Lwt_io.read input)
