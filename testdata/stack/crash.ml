(* Writes to address 0x48 from the bottom of a long mutual recursion, in a thread. *)
external crash : int -> unit = "stub_crash"

let rec even n = if n = 0 then (crash 0x48; 0) else 1 + odd (n - 1)
and odd n = 1 + even (n - 1)

let () = Thread.join (Thread.create (fun () -> print_int (even 100_000)) ())
