(* Arguments that go through everything that can lose them: spills, calls, a
   handler, a switch, a loop, a tail call, and collections that move them. *)

let[@inline never] fresh text = Bytes.to_string (Bytes.of_string text)

(* Moves every young block, and overwrites where it was. *)
let[@inline never] churn () =
  Gc.minor ();
  for i = 1 to 2000 do ignore (Sys.opaque_identity (i, i, i)) done

let[@inline never] rec subject kept dropped number choice floating pair f g h i j extra =
  let size = String.length dropped + f + g + h + i + j in
  let countdown = ref number in
  while !countdown > 40 do decr countdown done;
  let text =
    try
      churn ();
      if size > 0 then raise Exit;
      kept
    with Exit -> kept ^ extra
  in
  let n =
    match choice with
    | 0 -> size / number
    | 1 -> Hashtbl.hash text
    | 2 -> int_of_float (floating *. 2.)
    | 3 -> fst pair
    | _ -> !countdown
  in
  churn ();
  if choice < 2 then subject kept (fresh "dropped") number (choice + 1) floating pair 1 2 3 4 5 extra
  else n + String.length kept + String.length text

let () =
  let one = Array.length Sys.argv in
  print_int (subject (fresh "kept") (fresh "dropped") 42 0 (float one +. 0.5) (one, one) 1 2 3 4 5 (fresh "extra"))
