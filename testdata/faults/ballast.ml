(* [log] holds at least 4 MB at every instant. The whole of it hangs from its
   newest cells, which are young, so that losing one loses it all. *)
let log = ref (List.init 100_000 (fun i -> Some i))

let churn () =
  for i = 1 to 5000 do log := Some i :: !log done;
  for _ = 1 to 5000 do log := List.tl !log done
