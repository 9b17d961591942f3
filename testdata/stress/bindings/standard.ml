(* Goes through most of Unix and Str, with their errors, from several threads. It
   uses only its working folder, and sockets of its own. *)
open Unix

let use x = ignore (Sys.opaque_identity x)
let fresh s = String.init (String.length s) (String.get s)
let attempt f = try use (f ()) with Unix_error _ | Not_found | Invalid_argument _ | Failure _ -> ()

let files round =
  let dir = Printf.sprintf "dir%d" round in
  let file = Filename.concat dir "file" and other = Filename.concat dir "other" in
  mkdir dir 0o755;
  attempt (fun () -> mkdir dir 0o755);
  let fd = openfile file [ O_CREAT; O_RDWR; O_CLOEXEC ] 0o644 in
  use (write fd (Bytes.make 100_000 'x') 0 100_000, single_write fd (Bytes.make 9 'y') 0 9);
  use (lseek fd 0 SEEK_SET);
  use (LargeFile.lseek fd 1L SEEK_CUR, read fd (Bytes.create 64) 0 64);
  use (fstat fd, stat file, lstat file, LargeFile.stat file, LargeFile.fstat fd, LargeFile.lstat file);
  use (map_file fd Bigarray.char Bigarray.c_layout false [| 16 |]);
  ftruncate fd 10; truncate file 5; LargeFile.truncate file 4L; LargeFile.ftruncate fd 3L;
  fsync fd; fchmod fd 0o600; chmod file 0o644; lockf fd F_TLOCK 0; utimes file 1. 2.;
  attempt (fun () -> chown file (getuid ()) (getgid ()));
  attempt (fun () -> tcgetattr fd);
  set_nonblock fd; clear_nonblock fd; set_close_on_exec fd; clear_close_on_exec fd;
  let copy = dup fd in
  dup2 fd copy; use (isatty copy); close copy; close fd;
  link file other; unlink other; symlink file other; use (readlink other); rename other (other ^ "2");
  mkfifo other 0o600; access file [ R_OK; W_OK ];
  List.iter attempt [ (fun () -> use (stat (fresh "absent"))); (fun () -> unlink (fresh "a\000b")); (fun () -> close (Obj.magic 999)) ];
  let handle = opendir dir in
  (try while true do use (readdir handle) done with End_of_file -> ());
  rewinddir handle; closedir handle;
  List.iter unlink [ file; other; other ^ "2" ];
  rmdir dir

let system () =
  use (getpid (), getppid (), geteuid (), getegid (), getgroups (), getcwd (), gethostname (), environment (), umask 0o22);
  use (gettimeofday (), times (), gmtime (time ()), mktime (localtime 1e9), getitimer ITIMER_REAL, alarm 0, nice 0);
  use (error_message ENOENT, error_message (EUNKNOWNERR 9999), sigprocmask SIG_BLOCK [ Sys.sigusr2 ], sigpending ());
  putenv (fresh "NAME") (fresh "value"); chdir (fresh "."); sleepf 0.001;
  attempt (fun () -> getpwuid 0); attempt (fun () -> getpwnam (fresh "root")); attempt (fun () -> getgrgid 0);
  attempt (fun () -> getgrnam (fresh "root")); attempt (fun () -> getprotobyname (fresh "tcp"));
  attempt (fun () -> getservbyname (fresh "http") (fresh "tcp")); attempt (fun () -> getservbyport 22 (fresh "tcp"))

let sockets () =
  let server = socket PF_INET SOCK_STREAM 0 and client = socket PF_INET SOCK_STREAM 0 in
  setsockopt server SO_REUSEADDR true; setsockopt_optint client SO_LINGER (Some 1); setsockopt_float client SO_RCVTIMEO 60.;
  use (getsockopt server SO_REUSEADDR, getsockopt_int server SO_RCVBUF, getsockopt_optint client SO_LINGER);
  use (getsockopt_float client SO_RCVTIMEO, getsockopt_error client);
  bind server (ADDR_INET (inet_addr_of_string (fresh "127.0.0.1"), 0)); listen server 1;
  connect client (getsockname server);
  let peer, _ = accept server in
  use (send client (Bytes.make 8 'x') 0 8 []);
  use (select [ peer ] [ client ] [] 1., recv peer (Bytes.create 8) 0 4 [], getpeername peer);
  use (recvfrom peer (Bytes.create 8) 0 4 [ MSG_PEEK ], string_of_inet_addr inet6_addr_loopback);
  use (getaddrinfo (fresh "127.0.0.1") (fresh "80") [ AI_NUMERICHOST ], getnameinfo (getsockname peer) [ NI_NUMERICHOST; NI_NUMERICSERV ]);
  shutdown client SHUTDOWN_ALL;
  let a, b = socketpair PF_UNIX SOCK_DGRAM 0 in
  use (getsockname a);
  List.iter close [ server; client; peer; a; b ]

let processes () =
  let out, into = pipe () in
  (match fork () with
  | 0 -> dup2 into stdout; system (); execvp (fresh "echo") [| fresh "echo"; fresh "child" |]
  | pid -> assert (snd (waitpid [] pid) = WEXITED 0));
  assert (read out (Bytes.create 16) 0 16 = 6);
  let pid = create_process (fresh "cat") [| "cat" |] out into stderr in
  kill pid Sys.sigkill; use (wait ());
  attempt (fun () -> execv (fresh "/absent") [| fresh "absent" |]);
  close out; close into

let patterns () =
  let words = Str.regexp "\\([a-z]+\\)\\(-\\|=\\)\\([0-9]*\\)" and text = fresh "alpha-1 beta=22 gamma-" in
  for _ = 1 to 20 do
    use (Str.string_match words text 0 && Str.matched_group 1 text <> "", Str.search_forward words text 3);
    use (Str.search_backward words text 15, Str.global_replace words (fresh "\\3\\1") text, Str.string_partial_match words "al" 0);
    use (Str.full_split words (String.concat " " (List.init 300 (fun _ -> text))), Str.string_match (Str.regexp "\\(a\\|b\\)*c") (String.make 2000 'a') 0)
  done

let () =
  for _ = 1 to 3 do processes (); patterns (); system () done;
  let lock = Mutex.create () and wake = Condition.create () and finished = ref 0 in
  let work n =
    for round = 1 to 5 do files ((10 * n) + round); sockets (); Thread.yield () done;
    Mutex.lock lock; incr finished; Condition.signal wake; Mutex.unlock lock
  in
  let threads = List.init 3 (Thread.create work) in
  Mutex.lock lock;
  while !finished < 3 do Condition.wait wake lock done;
  Mutex.unlock lock;
  List.iter Thread.join threads;
  print_endline "done"
