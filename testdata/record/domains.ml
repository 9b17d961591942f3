(* A fiber inside a fiber. A line of input starts a second domain that runs the same. *)

type _ Effect.t += Yield : unit Effect.t

let[@inline never] compute () = for i = 1 to 1000 do ignore (Sys.opaque_identity (Hashtbl.hash (ref i))) done
let[@inline never] task () : unit = while true do compute (); Effect.perform Yield done

let[@inline never] inner () =
  let effc (type a) (e : a Effect.t) =
    match e with Yield -> Some (fun (k : (a, _) Effect.Deep.continuation) -> Effect.Deep.continue k ()) | _ -> None
  in
  Effect.Deep.try_with task () { effc };
  print_string "unreached"

let[@inline never] outer () =
  Effect.Deep.try_with inner () { effc = (fun _ -> None) };
  print_string "unreached"

let () =
  print_endline "ready";
  ignore (input_line stdin);
  ignore (Domain.spawn outer);
  outer ()
