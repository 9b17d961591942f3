(* Calls the sound stubs of rules_stubs.c from several domains, with a small minor
   heap and a timer, and checks their results. An argument sets how often. *)
external cons : string -> string list -> string list = "good_cons"
external inner : string -> string = "good_inner"
external twice : (int -> int) -> int = "good_twice"
external sort : string -> int = "good_sort"
external exists : string -> bool = "good_release"
external fail : int -> int = "good_raise"
external late : int -> string -> string option = "good_late"

let work rounds () =
  Gc.set { (Gc.get ()) with minor_heap_size = 4096 };
  for i = 1 to rounds do
    let text = string_of_int i in
    assert (cons text [ text ] = [ text; text ] && inner ("x" ^ text) = text);
    assert (twice (fun n -> List.length (cons text (List.init n string_of_int))) = 3);
    assert ((try twice (fun _ -> raise Exit) with Exit -> 0) = 0);
    assert (sort text = 1 + String.length text && late i text = if i = 5000 then Some text else None);
    if i mod 50 = 1 then assert (exists "/" && (try fail (-1) with Failure _ -> 0) = 0)
  done

let () =
  let rounds = if Array.length Sys.argv > 1 then int_of_string Sys.argv.(1) else 6000 in
  Callback.register "compare" (fun (a : int) b -> compare (string_of_int a) (string_of_int b));
  Sys.set_signal Sys.sigalrm (Signal_handle ignore);
  ignore (Unix.setitimer ITIMER_REAL { it_interval = 0.005; it_value = 0.005 });
  let other = Domain.spawn (work rounds) in
  work rounds ();
  Domain.join other;
  print_endline "done"
