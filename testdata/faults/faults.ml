(* faults SCENARIO faulty|fixed [crash]

   Does the scenario's damage and waits. With "crash" it goes on instead, as an
   innocent program would, and uses what it has kept. If it survives, it aborts. *)
type entry = { name : string; size : int }
type point = { x : float; y : float }
type holder = { mutable spare : int; mutable handle : Obj.t }

external unregistered : bool -> 'a -> 'a ref = "fault_unregistered"
external remember : bool -> 'a -> unit = "fault_remember"
external recall : unit -> Obj.t = "fault_recall"
external interior : bool -> string -> string ref = "fault_interior"
external wild : bool -> bool -> Obj.t = "fault_wild"
external store : bool -> 'a ref -> 'a -> unit = "fault_store"
external fill : bool -> int array -> int -> unit = "fault_fill"
external clear : bool -> bytes -> unit = "fault_clear"
external copy : bool -> bytes -> int -> unit = "fault_copy"
external custom : bool -> Obj.t = "fault_custom"
external local_operations : bool -> Obj.t = "fault_local_operations"
external swapped : bool -> (unit -> int) -> int ref -> unit = "fault_swapped"
external register : 'a -> unit = "fault_register"
external assign : bool -> 'a -> unit = "fault_assign"
external null_root : bool -> unit = "fault_null_root"
external local_root : bool -> 'a -> unit = "fault_local_root"
external early_return : bool -> string -> int = "fault_early_return"
external listen : bool -> (unit -> int) -> int = "fault_listen"
external across : int ref -> (unit -> unit) -> int = "fault_across"
external fixed_across : int ref -> (unit -> unit) -> int = "fixed_across"
external cursor : bool -> string -> (unit -> unit) -> int = "fault_cursor"
external record : bool -> string -> entry = "fault_record"
external point : bool -> point = "fault_point"
external literal : bool -> string = "fault_literal"
external abort : unit -> unit = "fault_abort"
external address : 'a -> int = "fault_address"

let fixed = Sys.argv.(2) = "fixed"
let crash = Array.length Sys.argv > 3
let kept = ref (Obj.repr 0)
let cell = ref (ref "")
let entry = ref None
let origin = ref None
let label = ref ""
let holder = { spare = 0; handle = Obj.repr 0 }
let keep v = kept := Obj.repr v
let fresh text = Bytes.to_string (Bytes.of_string text)

let wait () =
  if crash then abort ();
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

let overrun_young filler =
  let beyond = Sys.opaque_identity (ref 0) in
  let victim = Sys.opaque_identity (ref beyond) in
  let culprit = Array.make 4 0 in
  keep (victim, beyond, culprit);
  fill fixed culprit filler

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
  | "wild-field" -> holder.handle <- Obj.field (wild fixed false) 0
  | "barrier" -> store fixed cell (ref (fresh "young"))
  | "barrier-late" ->
    ignore (Sys.opaque_identity (List.init 5000 Fun.id));
    store fixed cell (ref (fresh "young"));
    Gc.minor ()
  | "overrun" -> fill fixed (old_blocks (fun () -> Array.make 4 0)) 7
  | "overrun-young" -> overrun_young 7
  (* These integers pass for headers: of one field, and of three. *)
  | "overrun-shrinks" -> overrun_young 640
  | "overrun-grows" -> overrun_young 1536
  | "overrun-zeroes" -> clear fixed (old_blocks (fun () -> Bytes.make 20 '.'))
  | "overrun-text" -> copy fixed (old_blocks (fun () -> Bytes.make 20 '.')) 12
  | "padding" ->
    let buffer = Bytes.make 12 '.' in
    keep buffer;
    copy fixed buffer 2
  | "custom" -> keep (custom fixed)
  | "local-operations" -> keep (local_operations fixed)
  | "closure" ->
    let n = ref 0 in
    let f () = !n in
    keep f;
    swapped fixed f n
  | "generational" ->
    register !cell;
    assign fixed (fresh "young")
  | "null-root" -> null_root fixed
  | "local-root" -> local_root fixed (fresh "rooted")
  | "early-return" -> ignore (early_return fixed "")
  | "global" ->
    let n = ref 0 in
    ignore (listen fixed (fun () -> !n))
  | "frame" -> ignore ((if fixed then fixed_across else across) (ref 1) wait)
  | "cursor" -> ignore (cursor fixed (fresh "walked") wait)
  | "record" -> entry := Some (record fixed (fresh "name"))
  | "floats" -> origin := Some (point fixed)
  | "literal" -> label := literal fixed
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
    let first v = if Obj.is_block v && Obj.tag v = 0 then Obj.field v 0 else v in
    print_int (Hashtbl.hash (first (first !kept), !cell, !entry, !origin));
    Gc.full_major ()
  end;
  wait ();
  ignore (Sys.opaque_identity (kept, cell, entry, origin, label, holder))
