(* Leaves its major heap mostly free, and compacts it when asked. *)
let kept = ref [||]

let report () =
  let s = Gc.stat () in
  Printf.printf "live %d\nready\n%!" (s.live_words * 8);
  ignore (read_line ())

let () =
  Gc.set { (Gc.get ()) with max_overhead = 1_000_000 };
  kept := Array.init 400 (fun _ -> Array.init 1000 (fun i -> Bytes.make (60 + i mod 50) 'x'));
  kept := Array.map (fun row -> Array.init 100 (fun i -> row.(i * 10))) !kept;
  Gc.full_major ();
  Gc.full_major ();
  report ();
  Gc.compact ();
  report ()
