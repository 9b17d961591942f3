(* Goes through the stubs of Zarith, sqlite3, ctypes and Lwt. *)
let use x = ignore (Sys.opaque_identity x)
let fresh s = String.init (String.length s) (String.get s)
let attempt f = try use (f ()) with _ -> ()

let zarith () =
  let numbers = List.map Z.of_string [ "0"; "1"; "-7"; "4611686018427387904"; "-0xffffffffffffffffffffffff"; String.make 3000 '7' ] in
  let binary = Z.[ add; sub; mul; div; rem; cdiv; fdiv; ediv; erem; gcd; lcm; logand; logor; logxor ] in
  let unary = Z.[ neg; abs; succ; pred; lognot; sqrt; (fun a -> pow a 3); (fun a -> root (abs a) 3) ] in
  numbers |> List.iter (fun a ->
      List.iter (fun f -> attempt (fun () -> f a)) unary;
      use Z.(shift_left a 130, shift_right a 70, shift_right_trunc a 3, extract a 3 90, signed_extract a 2 70, testbit a 65);
      use Z.(to_string a, format "%#x" a, to_float a, of_bits (to_bits a), numbits a, trailing_zeros a, hash a, size a, sign a);
      use (Marshal.from_string (Marshal.to_string a []) 0 : Z.t);
      use Z.(Hashtbl.hash a, fits_int a, fits_int64 a, perfect_square a, of_float 1e40, of_int64 Int64.max_int, of_nativeint 5n);
      List.iter attempt Z.[ (fun () -> to_int a); (fun () -> Int64.to_int (to_int64 a)); (fun () -> popcount a); (fun () -> log2 a) ];
      attempt (fun () -> Z.sqrt_rem a);
      numbers |> List.iter (fun b ->
          List.iter (fun f -> attempt (fun () -> f a b)) binary;
          attempt (fun () -> Z.(div_rem a b, gcdext a b, divexact (mul a b) b));
          attempt (fun () -> Z.(powm a (of_int 65537) (abs b), invert a b));
          attempt (fun () -> Q.(to_string (make a b + of_int 3)));
          use (Z.compare a b, Z.equal a b, a = b)));
  use Z.(nextprime (of_int 1000), probab_prime (of_int 97) 5, fac 30, fib 200, bin (of_int 50) 20);
  attempt (fun () -> Z.of_string (fresh "12z"))

let sqlite round =
  let open Sqlite3 in
  let db = db_open (Printf.sprintf "test%d.db" round) in
  let run sql = use (exec db (fresh sql)) in
  run "pragma synchronous = off; create table t (id integer primary key, name text, score real, data blob)";
  run "not sql";
  use (errcode db, errmsg db);
  create_fun1 db (fresh "twice") (function Data.TEXT s -> Data.TEXT (s ^ s) | Data.INT n -> Data.INT (Int64.mul 2L n) | d -> d);
  create_funN db (fresh "fail") (fun _ -> failwith "fail");
  Aggregate.create_fun1 db (fresh "names") ~init:[] ~step:(fun l d -> Data.to_string_coerce d :: l) ~final:(fun l -> Data.TEXT (String.concat "," l));
  let insert = prepare db (fresh "insert into t values (?, :name, ?, ?)") in
  for i = 1 to 50 do
    use (bind insert 1 (Data.INT (Int64.of_int i)), bind_text insert (bind_parameter_index insert ":name") (string_of_int i));
    use (bind_double insert 3 (float i), bind insert 4 (if i mod 7 = 0 then Data.NULL else Data.BLOB (String.make i 'b')));
    assert (step insert = Rc.DONE);
    use (reset insert);
    use (clear_bindings insert, last_insert_rowid db, changes db, bind_parameter_name insert 2)
  done;
  attempt (fun () -> bind insert 9 Data.NULL);
  use (finalize insert);
  let query = prepare db (fresh "select id, twice(name), score, data, twice(id) from t; select 1") in
  while step query = Rc.ROW do
    use (row_data query, row_names query, row_decltypes query, column_int64 query 0, column_text query 1, column_double query 2)
  done;
  Option.iter (fun next -> use (finalize next)) (prepare_tail query);
  use (finalize query);
  use (exec db ~cb:(fun row headers -> use (row, headers)) (fresh "select * from t"));
  use (exec_no_headers db ~cb:use (fresh "select names(name) from t"), exec_not_null db ~cb:(fun _ _ -> ()) (fresh "select id from t"));
  attempt (fun () -> exec_not_null_no_headers db ~cb:use (fresh "select data from t"));
  attempt (fun () -> exec db ~cb:(fun _ _ -> raise Exit) (fresh "select id from t"));
  attempt (fun () -> prepare db (fresh "select from"));
  attempt (fun () -> run "select fail(1, 2)");
  busy_timeout db 10;
  delete_function db (fresh "twice");
  use (db_close db)

let ctypes () =
  let open Ctypes in
  let open Foreign in
  let strlen = foreign "strlen" (string @-> returning size_t) in
  let memchr = foreign "memchr" (ocaml_string @-> int @-> size_t @-> returning (ptr void)) in
  let usleep = foreign ~release_runtime_lock:true "usleep" (int @-> returning int) in
  let close = foreign ~check_errno:true "close" (int @-> returning int) in
  let comparison lock = funptr ~runtime_lock:lock (ptr int @-> ptr int @-> returning int) in
  let qsort lock = foreign ~release_runtime_lock:lock "qsort" (ptr int @-> size_t @-> size_t @-> comparison lock @-> returning void) in
  let size = Unsigned.Size_t.of_int in
  let point : [ `point ] structure typ = structure "point" in
  let x = field point "x" double and id = field point "id" uint64_t and z = field point "z" complex64 in
  seal point;
  for i = 1 to 10 do
    use (strlen (String.make i 'x'), memchr (ocaml_string_start (fresh "abc")) 0x7a (size 3), usleep 10);
    attempt (fun () -> close (-1));
    let numbers = CArray.of_list int [ 3; i; 2; 9 ] and order a b = compare !@a !@b in
    qsort (i mod 2 = 0) (CArray.start numbers) (size 4) (size (sizeof int)) order;
    use order;
    let p = make point in
    setf p x 1.5; setf p id (Unsigned.UInt64.of_string "18446744073709551615"); setf p z Complex.i;
    use (getf p x, Unsigned.UInt64.(to_string (div (getf p id) (of_int 3))), getf p z, string_of point p, LDouble.(to_string (of_float 2.)));
    let root = Root.create (fresh "kept") in
    use (Root.get root : string); Root.set root (fresh "other"); Root.release root;
    use (bigarray_of_array array1 Bigarray.char (CArray.of_string "text"), string_from_ptr (CArray.start (CArray.of_string "text")) ~length:4)
  done

let lwt round =
  let open Lwt.Infix in
  let open Lwt_unix in
  let dir = Printf.sprintf "lwt%d" round in
  let file = Filename.concat dir "file" in
  let ignoring f = Lwt.catch (fun () -> f () >|= use) (fun _ -> Lwt.return_unit) in
  mkdir dir 0o755 >>= fun () ->
  openfile file [ O_CREAT; O_RDWR ] 0o644 >>= fun fd ->
  let a, b = socketpair PF_UNIX SOCK_STREAM 0 and buffer = Lwt_bytes.create 16 and vectors = IO_vectors.create () in
  Lwt_bytes.fill buffer 0 16 'x';
  Lwt_bytes.blit_from_bytes (Bytes.make 4 'y') 0 buffer 0 4;
  IO_vectors.append_bytes vectors (Bytes.make 8 'v') 0 8;
  IO_vectors.append_bigarray vectors buffer 0 8;
  Lwt_list.iter_s (fun f -> f ())
    [ (fun () -> ignoring (fun () -> write fd (Bytes.make 5000 'x') 0 5000 >>= fun _ -> writev fd vectors));
      (fun () -> ignoring (fun () -> lseek fd 0 SEEK_SET >>= fun _ -> read fd (Bytes.create 64) 0 64 >>= fun _ -> readv fd vectors));
      (fun () -> ignoring (fun () -> Lwt_bytes.read fd buffer 0 16 >>= fun _ -> Lwt_bytes.write fd buffer 0 16));
      (fun () -> ignoring (fun () -> pread fd (Bytes.create 8) ~file_offset:1 0 8 >>= fun _ -> fstat fd >>= fun _ -> LargeFile.stat file));
      (fun () -> ignoring (fun () -> stat (fresh "absent")));
      (fun () -> ignoring (fun () -> fsync fd >>= fun () -> ftruncate fd 3 >>= fun () -> access file [ R_OK ] >>= getcwd));
      (fun () -> ignoring (fun () -> symlink file (file ^ "2") >>= fun () -> readlink (file ^ "2") >>= fun _ -> unlink (file ^ "2")));
      (fun () -> ignoring (fun () -> Lwt_stream.to_list (files_of_directory dir)));
      (fun () -> ignoring (fun () -> getpwuid 0 >>= fun _ -> getgrgid 0 >>= fun _ -> getaddrinfo "127.0.0.1" "80" [ AI_NUMERICHOST ]));
      (fun () -> ignoring (fun () -> Lwt.both (recv a (Bytes.create 8) 0 8 []) (sleep 0.001 >>= fun () -> send b (Bytes.make 8 'x') 0 8 [])));
      (fun () -> ignoring (fun () -> send_msg ~socket:a ~io_vectors:vectors ~fds:[] >>= fun _ -> recv_msg ~socket:b ~io_vectors:vectors));
      (fun () -> ignoring (fun () -> Lwt_process.pread ("echo", [| "echo"; "child" |])));
      (fun () -> ignoring (fun () -> Lwt_preemptive.detach (fun n -> n + 1) 1));
      (fun () -> ignoring (fun () -> Lwt_io.(with_file ~mode:Input file read))) ]
  >>= fun () ->
  Lwt_list.iter_p close [ fd; a; b ] >>= fun () ->
  unlink file >>= fun () -> rmdir dir

let () =
  for round = 1 to 2 do
    zarith ();
    sqlite round;
    ctypes ();
    Lwt_main.run (lwt round);
    Gc.full_major ()
  done;
  print_endline "done"
