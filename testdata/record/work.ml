(* Work whose shares are known. The argument picks the kind; each runs until it is killed. *)

let[@inline never] rec spin n acc = if n = 0 then acc else spin (n - 1) (Sys.opaque_identity (acc + n))
let[@inline never] large () = 1 + spin 600_000 0
let[@inline never] medium () = 1 + spin 300_000 0
let[@inline never] small () = 1 + spin 100_000 0

(* Two callers of one short C function, at the same depth. *)
let text = String.make 2000 'x'
let[@inline never] hash_often () = for _ = 1 to 3 do ignore (Sys.opaque_identity (Digest.string text)) done
let[@inline never] hash_once () = for _ = 1 to 1 do ignore (Sys.opaque_identity (Digest.string text)) done

let kept = Array.make 4096 (0, 0, 0)
let[@inline never] pair i = Sys.opaque_identity (i, i) (* pair: 3 words *)
let[@inline never] triple i = Sys.opaque_identity (i, i, i) (* triple: 4 words *)
let[@inline never] combined i =
  let inner = (i, i, i, i, i) in (* inner: 6 words *)
  Sys.opaque_identity (inner, i) (* outer: 3 words *)
let[@inline never] unwritten () = Sys.opaque_identity (Bytes.create 119) (* unwritten: 16 words *)
let[@inline never] huge () = Sys.opaque_identity (Array.make 4095 0) (* huge: 4096 words *)

(* Of every 40 words: 3, 4, 6, 3, 16, and 8 in huge blocks. Only triples survive. *)
let allocate i =
  for j = 0 to 511 do
    ignore (pair j);
    kept.(((i * 512) + j) land 4095) <- triple j;
    ignore (combined j);
    ignore (unwritten ())
  done;
  ignore (huge ())

let[@inline never] churn () = ignore (Sys.opaque_identity (List.init 200_000 string_of_int))

let forever f = let i = ref 0 in while true do f !i; incr i done

let () =
  print_endline "ready";
  match Sys.argv.(1) with
  | "shares" -> forever (fun _ -> ignore (large () + medium () + small ()))
  | "stubs" -> forever (fun _ -> hash_often (); hash_once ())
  | "allocate" -> forever allocate
  | "collect" -> forever (fun _ -> churn ())
  | "exit" -> while Sys.time () < 0.3 do ignore (large ()) done; exit 7
  | _ -> exit 2
