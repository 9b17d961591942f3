(* One value of each kind, in slots that the tests reach by position. *)

external address : 'a -> nativeint = "kinds_address"
external c_pointer : unit -> Obj.t = "kinds_c_pointer"
external widget : unit -> Obj.t = "kinds_widget"
external poke : Obj.t -> int -> nativeint -> unit = "kinds_poke"

module Strings = Map.Make (String)
module Ints = Set.Make (struct type t = int let compare = compare end)

exception Boom of int * string

type shape = Dot | Circle of float | Box of int * int

let kept = ref []
let show name v = kept := (name, Obj.repr v) :: !kept
external fresh : 'a -> 'a = "%opaque"

let rec add3 a b c = if fresh a < 0 then 1 + add3 0 b c else a + b + c

let () =
  show "tuple" (fresh "qqq", 42, 2.5);
  show "list" (List.init 3 succ);
  show "strings" [ ""; "a\000b"; "caf\xc3\xa9"; "\xff\xc3\xa9"; "\027[2J\n\"" ];
  show "floats" [| 1.5; 2.; nan; neg_infinity; 1e100; -0. |];
  show "boxed" (fresh 42L, -7l, 9n);
  show "variants" (Dot, Circle (fresh (-1.)), Box (fresh 1, 2));
  show "atom" [||];
  show "array" (Array.init 9 (fun i -> i));
  show "map" Strings.(empty |> add "b" 2 |> add "a" 1 |> add "c" 3);
  show "set" (Ints.of_list [ 3; 1; 2 ]);
  let table = Hashtbl.create 1 in
  Hashtbl.add table "key" [ 1 ];
  show "hashtbl" table;
  let queue = Queue.create () in
  List.iter (fun x -> Queue.add x queue) [ "x"; "y" ];
  show "queue" queue;
  let buffer = Buffer.create 2 in
  Buffer.add_string buffer "hello";
  show "buffer" buffer;
  (* The shapes of a Map's node and a Queue, without their invariants. *)
  show "not_map" (fresh 0, "a", 1, 0, 2);
  show "not_queue" (fresh 3, [ 1 ], [ 1 ]);
  show "not_list" (fresh "a", (1, 0));
  let rec ring = 1 :: 2 :: ring in
  show "ring" (0 :: ring);
  let knot = Obj.new_block 1 2 in
  Obj.set_field knot 0 knot;
  Obj.set_field knot 1 (Obj.repr 7);
  show "knot" knot;
  let shared = (fresh 1, "s") in
  show "shared" (shared, shared, 1);
  show "exceptions" (Boom (fresh 1, "x"), Failure "no", 1, Not_found);
  for n = fresh 17 to 17 do (* flambda would make a global of a plain "let" *)
    show "closure" (fun x -> x + n);
    show "partial" ((fresh add3) 1 2);
    let rec even k = k = 0 || odd (k - n) and odd k = not (even (k - n)) in
    show "infix" odd;
    show "lazy" (lazy (fresh n))
  done;
  let forced = lazy (fresh 2.5 +. 1.) in
  ignore (Lazy.force forced);
  show "forward" forced;
  show "object" (object val mutable count = 5 method count = count end);
  let weak = Weak.create 2 in
  Weak.set weak 0 (Some (Obj.repr shared));
  show "weak" weak;
  let open Bigarray in
  show "matrix" (Array2.of_array float32 c_layout [| [| 1.; 2. |]; [| 3.; 4.5 |] |]);
  show "fortran" (Array2.of_array int16_signed fortran_layout [| [| 1; -2; 3 |]; [| 4; 5; 6 |] |]);
  show "channels" (stdin, open_out "log.txt", 0);
  let mutex = Mutex.create () in
  Mutex.lock mutex;
  show "mutex" mutex;
  show "widget" (widget ());
  let damaged = Obj.repr (Array.make 5 (Obj.repr "fine")) in
  let overrun = Bytes.make 3 'x' in
  Obj.set_field damaged 3 (Obj.repr overrun);
  show "damaged" damaged;
  Gc.full_major ();
  List.iter (fun (name, v) -> Printf.printf "%s 0x%nx\n" name (address v)) !kept;
  print_endline "ready";
  (* No collection may see these, so they come after the last allocation. *)
  ignore (input_char stdin);
  poke damaged 0 0x10n;
  poke damaged 1 (Nativeint.add (address overrun) 2n);
  poke damaged 2 (address (c_pointer ()));
  poke (Obj.repr overrun) 0 (-1n);
  print_endline "ready";
  ignore (input_char stdin)
