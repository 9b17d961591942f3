(* Calls back from C without end, in a fiber within a callback within a fiber. *)
external call : (unit -> unit) -> unit = "stub_call"

let returns = ref 0
let nothing () = ()
let no_handler = { Effect.Deep.effc = (fun _ -> None) }

let[@inline never] inner () =
  print_endline "ready";
  while !returns = 0 do call nothing done

let[@inline never] middle () = Effect.Deep.try_with inner () no_handler; incr returns
let[@inline never] outer () = call middle; incr returns
let () = Effect.Deep.try_with outer () no_handler; incr returns
