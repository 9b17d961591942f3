(* A job server on Eio that keeps its state inside main. Clients send a job to a
   line, and the workers never keep up. *)
open Eio.Std

type job = { id : int; client : string; payload : string }
type stats = { mutable accepted : int; by_client : (string, int list) Hashtbl.t }

let worker jobs gate =
  while true do
    let job = Eio.Stream.take jobs in
    Promise.await gate;
    ignore (Sys.opaque_identity job)
  done

let serve jobs stats flow _address =
  let input = Eio.Buf_read.of_flow flow ~max_size:4096 in
  while true do
    let client = Eio.Buf_read.line input in
    stats.accepted <- stats.accepted + 1;
    let earlier = Option.value (Hashtbl.find_opt stats.by_client client) ~default:[] in
    Hashtbl.replace stats.by_client client (stats.accepted :: earlier);
    Eio.Stream.add jobs { id = stats.accepted; client; payload = String.make 500 'x' }
  done

let () =
  Eio_main.run @@ fun env ->
  Switch.run @@ fun sw ->
  let jobs = Eio.Stream.create max_int in
  let stats = { accepted = 0; by_client = Hashtbl.create 16 } in
  let gate, _ = Promise.create () in
  let socket = Eio.Net.listen ~sw ~backlog:8 env#net (`Tcp (Eio.Net.Ipaddr.V4.loopback, 0)) in
  for _ = 1 to 4 do
    Fiber.fork ~sw (fun () -> worker jobs gate)
  done;
  Fiber.fork ~sw (fun () -> Eio.Net.run_server socket (serve jobs stats) ~on_error:raise);
  let connection = Eio.Net.connect ~sw env#net (Eio.Net.listening_addr socket) in
  for n = 1 to 10_000 do
    Eio.Flow.copy_string (Printf.sprintf "client-%d\n" (n mod 100)) connection
  done;
  while stats.accepted < 10_000 do
    Eio.Time.sleep env#clock 0.01
  done;
  Gc.full_major ();
  print_endline "jobs 10000\nready";
  Fiber.await_cancel ()
