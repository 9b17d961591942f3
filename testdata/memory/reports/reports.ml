(* A report server with two leaks in C's heap. It caches a prepared statement for
   each query text, and no two texts are alike; and its C stub leaks a buffer.

   Each line on its input is another thousand requests, served by four threads. *)
external escape : string -> string = "reports_escape"

type db = { handle : Sqlite3.db; stmts : (string, Sqlite3.stmt) Hashtbl.t; lock : Mutex.t }

type server = {
  db : db;
  latencies : (float, Bigarray.float64_elt, Bigarray.c_layout) Bigarray.Array1.t;
  mutable served : int;
}

let prepare db sql =
  match Hashtbl.find_opt db.stmts sql with
  | Some stmt -> stmt
  | None ->
    let stmt = Sqlite3.prepare db.handle sql in
    Hashtbl.add db.stmts sql stmt;
    stmt

let serve server =
  Mutex.lock server.db.lock;
  let n = server.served in
  server.served <- n + 1;
  let customer = escape (Printf.sprintf "customer O'Neil %d" n) in
  let stmt = prepare server.db (Printf.sprintf "select total from orders where customer = '%s' and scan <> ?" customer) in
  ignore (Sqlite3.bind_blob stmt 1 (String.make 20_000 'x'));
  ignore (Sqlite3.step stmt);
  ignore (Sqlite3.reset stmt);
  server.latencies.{n mod Bigarray.Array1.dim server.latencies} <- float n;
  Mutex.unlock server.db.lock

let main () =
  let db = { handle = Sqlite3.db_open ":memory:"; stmts = Hashtbl.create 64; lock = Mutex.create () } in
  ignore (Sqlite3.exec db.handle "create table orders (customer text, total real, scan blob)");
  let server = { db; latencies = Bigarray.(Array1.create float64 c_layout 500_000); served = 0 } in
  Bigarray.Array1.fill server.latencies 1.;
  let round = Event.new_channel () and finished = Event.new_channel () in
  let rec work () =
    Event.sync (Event.receive round);
    for _ = 1 to 250 do serve server done;
    Event.sync (Event.send finished ());
    work ()
  in
  let workers = List.init 4 (fun _ -> Thread.create work ()) in
  while true do
    List.iter (fun _ -> Event.sync (Event.send round ())) workers;
    List.iter (fun _ -> Event.sync (Event.receive finished)) workers;
    Printf.printf "served %d\nready\n%!" server.served;
    ignore (read_line ())
  done

let () = try main () with End_of_file -> ()
