module Keys = Map.Make (String)

type 'a entry = { value : 'a; mutable hits : int }

let memoize f =
  let cache = ref Keys.empty in
  fun key ->
    match Keys.find_opt key !cache with
    | Some entry ->
        entry.hits <- entry.hits + 1;
        entry.value
    | None ->
        let value = f key in
        cache := Keys.add key { value; hits = 1 } !cache;
        value
