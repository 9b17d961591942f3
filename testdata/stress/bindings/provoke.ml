(* Provokes the fault that run --stress finds in sqlite3's create_fun1, with no
   help from camlscope: it fails once a collection falls within that call. *)
let () =
  Gc.set { (Gc.get ()) with minor_heap_size = 4096 };
  for padding = 0 to 4096 do
    let db = Sqlite3.db_open ":memory:" in
    Gc.minor ();
    let answer = Sqlite3.Data.TEXT (string_of_int padding) in
    for _ = 1 to padding do ignore (Sys.opaque_identity (ref 0)) done;
    Sqlite3.create_fun1 db "f" (fun _ -> answer);
    for i = 1 to 4096 do ignore (Sys.opaque_identity (i, i)) done;
    let check row = assert (row.(0) = Some (string_of_int padding)) in
    assert (Sqlite3.exec_no_headers db ~cb:check "select f(1)" = Sqlite3.Rc.OK);
    assert (Sqlite3.db_close db)
  done
