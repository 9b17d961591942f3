(* Blocks of two sizes, in no pattern, leave headers where later fields will be. *)
let () =
  let seed = ref 1 in
  let step () =
    seed := (!seed * 1103515245 + 12345) land 0xffff_ffff;
    let v = !seed in
    ignore (Sys.opaque_identity (if v land 0x10000 = 0 then Obj.repr (v, v) else Obj.repr (v, v, v, v, v, v, v, v)))
  in
  for _ = 1 to 1_000_000 do step () done;
  print_endline "ready";
  while true do step () done
