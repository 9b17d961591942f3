(* Prints "size INDEX WORDS" for each element of [values], by Obj.reachable_words,
   and "live WORDS" for the whole heap. *)

module Ints = Map.Make (struct type t = int let compare = compare end)

type ring = { mutable next : ring option; label : string }
type point = { x : float; y : float }
exception Failed of string * int

let fresh = Sys.opaque_identity
let text n = String.make n 'x'

let mutual n =
  let s = text n in
  let rec even i = if i = 0 then s else odd (i - 1)
  and odd i = if i = 0 then s ^ s else even (i - 1) in
  (even, odd)

let ring n =
  let first = { next = None; label = text 3 } in
  let last = ref first in
  for i = 1 to n do last := { next = Some !last; label = text i } done;
  first.next <- Some !last;
  first

let rec ladder n = if n = 0 then Obj.repr (text 1) else let l = ladder (n - 1) in Obj.repr (l, l)

let table n =
  let t = Hashtbl.create 16 in
  for i = 1 to n do Hashtbl.add t (string_of_int i) (float i) done;
  t

let weak s =
  let w = Weak.create 3 in
  Weak.set w 1 (Some s);
  w

let sample () =
  let add a b c = a ^ b ^ c and forced = lazy (text (fresh 40)) and held = text 5000 in
  ignore (Lazy.force forced);
  [
    Obj.repr (List.init 3000 string_of_int); Obj.repr (Array.init 5000 Int64.of_int);
    Obj.repr (List.init 20 text); Obj.repr held; Obj.repr (Array.init 300 float);
    Obj.repr { x = fresh 1.; y = 2. }; Obj.repr (table 700); Obj.repr (ring 50); ladder 40;
    Obj.repr (List.fold_left (fun m i -> Ints.add (i * 7919 mod 1000) (text 9) m) Ints.empty (List.init 900 fresh));
    Obj.repr (fst (mutual 100)); Obj.repr (snd (mutual 200)); Obj.repr (mutual 300);
    Obj.repr ((fresh add) (text 1) (text 20)); Obj.repr (forced, lazy (held ^ "!"));
    Obj.repr (Failed (text 8, 1)); Obj.repr (`Tag (text 2), Int32.of_int (fresh 1), Nativeint.of_int (fresh 2));
    Obj.repr (object val s = text 30 method s = s end); Obj.repr (weak held);
    Obj.repr (text 1, "a literal", Array.make (fresh 0) 0, fresh [ 1; 2; 3 ]);
    Obj.repr (Bigarray.Array1.create Bigarray.char Bigarray.c_layout 100);
  ]

let values : Obj.t array =
  let old = sample () in
  Gc.full_major ();
  Array.of_list (old @ [ Obj.repr (List.init 10 text, List.hd old); Obj.repr (snd (mutual 7)) ])

let () =
  Array.iteri (fun i v -> Printf.printf "size %d %d\n" i (Obj.reachable_words v)) values;
  print_endline "ready";
  ignore (input_line stdin);
  Gc.full_major ();
  Gc.full_major ();
  Printf.printf "live %d\nready\n%!" (Gc.stat ()).live_words;
  ignore (input_line stdin);
  ignore (fresh values)
