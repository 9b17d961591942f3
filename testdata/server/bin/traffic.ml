(* The shop's visitors, so that it needs no other program to drive it. *)
open Lwt.Syntax

let address port = Unix.ADDR_INET (Unix.inet_addr_loopback, port)

let listen () =
  let socket = Lwt_unix.socket PF_INET SOCK_STREAM 0 in
  let+ () = Lwt_unix.bind socket (address 0) in
  Lwt_unix.listen socket 16;
  match Lwt_unix.getsockname socket with
  | ADDR_INET (_, port) -> (socket, port)
  | ADDR_UNIX _ -> assert false

(* Makes one request on an open connection, and reads the response. *)
let get (input, output) url =
  let* () = Lwt_io.fprintf output "GET %s HTTP/1.1\r\n\r\n" url in
  let rec headers length =
    let* line = Lwt_io.read_line input in
    match String.split_on_char ' ' line with
    | [ "" ] -> Lwt.return length
    | [ "content-length:"; n ] -> headers (int_of_string n)
    | _ -> headers length
  in
  let* length = headers 0 in
  Lwt_io.read_into_exactly input (Bytes.create length) 0 length

let rec visit connection first last =
  if first > last then Lwt.return_unit
  else
    let* () = get connection (Printf.sprintf "/tea?user=user-%d" first) in
    visit connection (first + 1) last

(* A thousand visitors come at the start, and again for each empty line of input.
   The line "connect" opens one more connection, which then stays idle. *)
let drive port =
  let* connection = Lwt_io.open_connection (address port) in
  let rec loop visitors idle = function
    | None -> Lwt.return_unit
    | Some "connect" ->
        let* another = Lwt_io.open_connection (address port) in
        let* () = get another "/tea?user=user-1" in
        report visitors (another :: idle)
    | Some _ ->
        let* () = visit connection (visitors + 1) (visitors + 1000) in
        report (visitors + 1000) idle
  and report visitors idle =
    Gc.full_major ();
    Printf.printf "port %d\nvisitors %d\nready\n%!" port visitors;
    let* line = Lwt_io.read_line_opt Lwt_io.stdin in
    loop visitors idle line
  in
  loop 0 [] (Some "")
