(* Pages that only the ephemerons of a table hold. *)
type page = { body : string; uses : int }

module Cache = Ephemeron.K1.Make (struct
  type t = string

  let equal = ( == )
  let hash = Hashtbl.hash
end)

let[@inline never] main uses =
  let cache = Cache.create 16 and keys = List.init 100 string_of_int in
  List.iter (fun key -> Cache.add cache key { body = key ^ "!"; uses }) keys;
  print_endline "ready";
  ignore (read_line ());
  Cache.length cache + List.length keys

let () = exit (main (Array.length Sys.argv))
