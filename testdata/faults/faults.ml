(* faults SCENARIO faulty|fixed [crash]

   Does the scenario's damage and waits. With "crash" it goes on instead, as an
   innocent program would, and uses what it has kept. *)
type entry = { name : string; size : int }

external unregistered : bool -> 'a -> 'a ref = "fault_unregistered"
external remember : bool -> 'a -> unit = "fault_remember"
external recall : unit -> Obj.t = "fault_recall"
external interior : bool -> string -> string ref = "fault_interior"
external wild : bool -> bool -> Obj.t = "fault_wild"
external store : bool -> 'a ref -> 'a -> unit = "fault_store"
external fill : bool -> int array -> unit = "fault_fill"
external copy : bool -> bytes -> int -> unit = "fault_copy"
external custom : bool -> Obj.t = "fault_custom"
external swapped : bool -> (unit -> int) -> int ref -> unit = "fault_swapped"
external register : 'a -> unit = "fault_register"
external assign : bool -> 'a -> unit = "fault_assign"
external null_root : bool -> unit = "fault_null_root"
external listen : bool -> (unit -> int) -> int = "fault_listen"
external across : int ref -> (unit -> unit) -> int = "fault_across"
external fixed_across : int ref -> (unit -> unit) -> int = "fixed_across"
external record : bool -> string -> entry = "fault_record"
external address : 'a -> int = "fault_address"

let fixed = Sys.argv.(2) = "fixed"
let crash = Array.length Sys.argv > 3
let kept = ref (Obj.repr 0)
let cell = ref (ref "")
let entry = ref None
let keep v = kept := Obj.repr v
let fresh text = Bytes.to_string (Bytes.of_string text)

let wait () =
  print_endline "ready";
  ignore (read_line ())

(* The index of an element that another follows in memory. *)
let crowded blocks =
  let adjacent a b = address b - address a = 8 * (Obj.size (Obj.repr a) + 1) in
  let rec find i = if Array.exists (adjacent blocks.(i)) blocks then i else find (i + 1) in
  let i = find 500 in
  Printf.printf "culprit %d\n" i;
  i

let old_blocks make =
  let blocks = Array.init 1000 (fun _ -> make ()) in
  keep blocks;
  Gc.full_major ();
  blocks.(crowded blocks)

let scenario = function
  | "unregistered" -> keep (unregistered fixed (List.init 5000 (fun _ -> ()), fresh "moved"))
  | "freed" ->
    let blocks = Array.init 1000 (fun i -> Array.make 6 i) in
    Gc.full_major ();
    remember fixed blocks.(500);
    blocks.(500) <- [||];
    Gc.full_major ();
    keep (blocks, recall ())
  | "interior" ->
    let text = fresh "a string that C code walks with a cursor" in
    keep (text, interior fixed text)
  | "naked" -> keep (wild fixed true)
  | "wild" -> keep (wild fixed false)
  | "barrier" -> store fixed cell (ref (fresh "young"))
  | "barrier-late" ->
    ignore (Sys.opaque_identity (List.init 5000 Fun.id));
    store fixed cell (ref (fresh "young"));
    Gc.minor ()
  | "overrun" -> fill fixed (old_blocks (fun () -> Array.make 4 0))
  | "overrun-young" ->
    let victim = Sys.opaque_identity (ref (fresh "victim")) in
    let culprit = Array.make 4 0 in
    keep (victim, culprit);
    fill fixed culprit
  | "overrun-text" -> copy fixed (old_blocks (fun () -> Bytes.make 20 '.')) 12
  | "padding" ->
    let buffer = Bytes.make 12 '.' in
    keep buffer;
    copy fixed buffer 2
  | "custom" -> keep (custom fixed)
  | "closure" ->
    let n = ref 0 in
    let f () = !n in
    keep f;
    swapped fixed f n
  | "generational" ->
    register !cell;
    assign fixed (fresh "young")
  | "null-root" -> null_root fixed
  | "global" ->
    let n = ref 0 in
    ignore (listen fixed (fun () -> !n))
  | "frame" -> ignore ((if fixed then fixed_across else across) (ref 1) wait)
  | "record" -> entry := Some (record fixed (fresh "name"))
  | name -> failwith name

(* Reuses the minor heap for text, which makes a poor header. *)
let churn () =
  for _ = 1 to 20_000 do
    ignore (Sys.opaque_identity (String.make 200 'x'))
  done

let () =
  Gc.set { (Gc.get ()) with max_overhead = 1_000_000 };
  Callback.register "collect" Gc.minor;
  cell := ref (fresh "old");
  Gc.full_major ();
  scenario Sys.argv.(1);
  if crash then begin
    churn ();
    let first v = Obj.field v 0 in
    let damaged = if Sys.argv.(1) = "barrier" then Obj.repr cell else !kept in
    print_int (Obj.size (first (first damaged)));
    Gc.full_major ()
  end
  else wait ();
  ignore (Sys.opaque_identity (kept, cell, entry))
