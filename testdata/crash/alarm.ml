external set : (int -> unit) -> unit = "alarm_set"
external ring : int -> unit = "alarm_ring"

let () =
  let rung = ref 0 in
  set (fun times -> rung := !rung + times);
  let work = List.init 1_000_000 (fun i -> (i, i)) in
  ring (List.length work);
  Printf.printf "rung %d times\n" !rung
