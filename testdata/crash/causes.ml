(* Crashes in one of the stubs of causes_stubs.c, which its argument chooses. *)
external fetch : unit -> unit = "fetch_unlocked"
external start_courier : unit -> unit = "start_courier"
external timer_set : (unit -> unit) -> unit = "timer_set"
external timer_fire : unit -> unit = "timer_fire"

let[@inline never] arm label = timer_set (fun () -> print_endline label)

let () =
  match Sys.argv.(1) with
  | "unlocked" -> ( try fetch () with Failure _ -> ())
  | "thread" ->
      Callback.register "deliver" (fun () -> print_endline "delivered");
      start_courier ()
  | _ ->
      arm (String.make 4 't');
      for i = 1 to 1_000_000 do
        ignore (Sys.opaque_identity (i, i))
      done;
      timer_fire ()
