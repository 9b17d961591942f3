(* A real workload: the compiler's own parser and type checker, run over a file.
   usage: typing FILE ROUNDS [memprof|clock]
   With memprof, it prints the words that Gc.Memprof gives each allocating function.
   With clock, it prints the time after each round. *)

let check file =
  let channel = open_in file in
  let parsed = Parse.implementation (Lexing.from_channel channel) in
  close_in channel;
  ignore (Typemod.type_structure (Compmisc.initial_env ()) parsed);
  Typecore.reset_delayed_checks ();
  Cmt_format.clear ()

let samples = Hashtbl.create 100

let count (a : Gc.Memprof.allocation) =
  let name =
    match Printexc.backtrace_slots a.callstack with
    | Some slots when Array.length slots > 0 -> Option.value (Printexc.Slot.name slots.(0)) ~default:"?"
    | _ -> "?"
  in
  Hashtbl.replace samples name (a.n_samples + Option.value (Hashtbl.find_opt samples name) ~default:0);
  None

let () =
  let mode = if Array.length Sys.argv > 3 then Sys.argv.(3) else "" in
  Compmisc.init_path ();
  ignore (Warnings.parse_options false "-a");
  if mode = "memprof" then
    ignore
      (Gc.Memprof.start ~sampling_rate:1e-4 ~callstack_size:1
         { Gc.Memprof.null_tracker with alloc_minor = count; alloc_major = count });
  for _ = 1 to int_of_string Sys.argv.(2) do
    check Sys.argv.(1);
    if mode = "clock" then Printf.printf "%.6f\n%!" (Unix.gettimeofday ())
  done;
  if mode = "memprof" then begin
    Gc.Memprof.stop ();
    Hashtbl.iter (Printf.printf "%s %d\n") samples
  end
