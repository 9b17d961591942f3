(* Only Gc.Memprof holds what the tracker returns. The argument says whether
   the profile goes on, is stopped, or outlives a thread. *)
let kept = ref [||]
let allocate () = kept := Array.init 20 (fun _ -> Array.make 50_000 0)

let () =
  let tracker = { Gc.Memprof.null_tracker with alloc_major = (fun _ -> Some (Bytes.create 100_000)) } in
  ignore (Gc.Memprof.start ~sampling_rate:1e-4 ~callstack_size:0 tracker);
  if Sys.argv.(1) = "thread" then Thread.join (Thread.create allocate ()) else allocate ();
  if Sys.argv.(1) = "stop" then Gc.Memprof.stop ();
  Counted.ready ()
