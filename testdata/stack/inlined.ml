(* Most of this loop is inlined from the standard library, and it makes no call. *)
let[@inline never] spin b =
  let n = ref 0 in
  while true do
    n := Buffer.length b + Int.abs !n + Char.code (Char.lowercase_ascii (Char.unsafe_chr !n))
  done

let () = print_endline "ready"; spin (Buffer.create 1)
