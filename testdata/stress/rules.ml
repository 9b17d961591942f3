(* Calls one stub of rules_stubs.c: "rules NAME bad" or "rules NAME good". *)
type user = { name : string; age : int }
type handle
type producer
type bytes_outside = (char, Bigarray.int8_unsigned_elt, Bigarray.c_layout) Bigarray.Array1.t

external bad_cons : string -> string list -> string list = "bad_cons"
external good_cons : string -> string list -> string list = "good_cons"
external bad_local : int -> string * int = "bad_local"
external good_local : int -> string * int = "good_local"
external bad_seventh : int -> int -> int -> int -> int -> int -> string -> string option = "bad_seventh_bytecode" "bad_seventh"
external good_seventh : int -> int -> int -> int -> int -> int -> string -> string option = "good_seventh_bytecode" "good_seventh"
external bad_long : int -> float array = "bad_long"
external good_long : int -> float array = "good_long"
external bad_helper : Obj.t ref -> unit = "bad_helper"
external good_helper : Obj.t ref -> unit = "good_helper"
external bad_array : (string -> string -> int) -> int = "bad_array"
external good_array : (string -> string -> int) -> int = "good_array"
external bad_inner : string -> string = "bad_inner"
external good_inner : string -> string = "good_inner"
external bad_copy : string -> string = "bad_copy"
external good_copy : string -> string = "good_copy"
external bad_twice : (int -> int) -> int = "bad_twice"
external good_twice : (int -> int) -> int = "good_twice"
external bad_sort : string -> int = "bad_sort"
external good_sort : string -> int = "good_sort"
external bad_release : string -> bool = "bad_release"
external good_release : string -> bool = "good_release"
external bad_unlocked : bytes_outside -> int = "bad_unlocked"
external good_unlocked : bytes_outside -> int = "good_unlocked"
external bad_raise : int -> int = "bad_raise"
external good_raise : int -> int = "good_raise"
external bad_retry : int -> string -> Obj.t = "bad_retry"
external good_retry : int -> string -> Obj.t = "good_retry"
external bad_thread : unit -> unit = "bad_thread"
external good_thread : unit -> unit = "good_thread"
external bad_barrier : string ref -> string -> unit = "bad_barrier"
external good_barrier : string ref -> string -> unit = "good_barrier"
external bad_promoted : unit -> string option = "bad_promoted"
external good_promoted : unit -> string option = "good_promoted"
external bad_unfilled : int -> string * int = "bad_unfilled"
external good_unfilled : int -> string * int = "good_unfilled"
external bad_return : string -> int = "bad_return"
external good_return : string -> int = "good_return"
external bad_fields : int -> int array = "bad_fields"
external good_fields : int -> int array = "good_fields"
external bad_padding : int -> string = "bad_padding"
external good_padding : int -> string = "good_padding"
external bad_custom : unit -> handle = "bad_custom"
external good_custom : unit -> handle = "good_custom"
external bad_noalloc : int -> float = "bad_noalloc" [@@noalloc]
external good_noalloc : int -> float = "good_noalloc"
external bad_noraise : int -> int = "bad_noraise" [@@noalloc]
external good_noraise : int -> int = "good_noraise" [@@noalloc]
external bad_global : (int -> int) -> unit = "bad_global"
external bad_global_fire : unit -> int = "bad_global_fire"
external good_global : (int -> int) -> unit = "good_global"
external good_global_fire : unit -> int = "good_global_fire"
external register : string -> unit = "current_register"
external bad_generational : string -> unit = "bad_generational"
external good_generational : string -> unit = "good_generational"
external bad_malloc : (int -> int) -> producer = "bad_malloc"
external good_malloc : (int -> int) -> producer = "good_malloc"
external poll : producer -> int = "producer_poll"
external bad_library : (int -> int) -> bool = "bad_library"
external bad_library_fire : unit -> int = "bad_library_fire"
external good_library : (int -> int) -> bool = "good_library"
external good_library_fire : unit -> int = "good_library_fire"
external bad_untagged : string -> int = "bad_untagged"
external good_untagged : string -> int = "good_untagged"
external bad_record : unit -> user = "bad_record"
external good_record : unit -> user = "good_record"
external bad_late : int -> string -> string option = "bad_late"
external good_late : int -> string -> string option = "good_late"
external bad_lateuse : int -> string -> float = "bad_lateuse"
external good_lateuse : int -> string -> float = "good_lateuse"

let use x = ignore (Sys.opaque_identity x)
let text () = String.make 5 'x'

let adder () =
  let base = Sys.opaque_identity 1 in
  fun n -> base + n

let[@inline never] call name bad =
  let pick bad_one good_one = if bad then bad_one else good_one in
  match name with
  | "cons" -> use (pick bad_cons good_cons (text ()) [])
  | "local" -> use (pick bad_local good_local 1)
  | "seventh" -> use (pick bad_seventh good_seventh 1 2 3 4 5 6 (text ()))
  | "long" -> use (pick bad_long good_long 50_001)
  | "helper" -> pick bad_helper good_helper (ref (Obj.repr 0))
  | "array" -> use (pick bad_array good_array compare)
  | "inner" -> use (pick bad_inner good_inner (text ()))
  | "copy" -> use (pick bad_copy good_copy (text ()))
  | "twice" -> use (pick bad_twice good_twice (adder ()))
  | "sort" -> use (pick bad_sort good_sort (text ()))
  | "release" -> use (pick bad_release good_release (text ()))
  | "unlocked" -> use (pick bad_unlocked good_unlocked Bigarray.(Array1.create char c_layout 8))
  | "raise" -> ( try use (pick bad_raise good_raise (-1)) with Failure _ -> ())
  | "retry" -> for n = 1 to 6000 do use (pick bad_retry good_retry n (text ())) done
  | "thread" -> pick bad_thread good_thread ()
  | "barrier" -> pick bad_barrier good_barrier (ref "") (text ())
  | "promoted" -> use (pick bad_promoted good_promoted ())
  | "unfilled" -> use (pick bad_unfilled good_unfilled 1)
  | "return" -> use (pick bad_return good_return (text ()))
  | "fields" -> use (pick bad_fields good_fields 4)
  | "padding" -> use (pick bad_padding good_padding 12)
  | "custom" -> use (pick bad_custom good_custom ())
  | "noalloc" -> use (pick bad_noalloc good_noalloc 1)
  | "noraise" -> List.iter (fun n -> use (pick bad_noraise good_noraise n)) (List.init 1000 (fun i -> 998 - i))
  | "global" ->
      for _ = 1 to 100 do pick bad_global good_global (adder ()) done;
      use (pick bad_global_fire good_global_fire ())
  | "generational" ->
      register (text ());
      Gc.minor ();
      pick bad_generational good_generational (text ())
  | "malloc" -> use (poll (List.nth (List.init 100 (fun _ -> pick bad_malloc good_malloc (adder ()))) 50))
  | "library" ->
      use (pick bad_library good_library (adder ()));
      use (pick bad_library_fire good_library_fire ())
  | "untagged" -> use (pick bad_untagged good_untagged (text ()))
  | "record" -> use (pick bad_record good_record ())
  | "late" -> for n = 1 to 6000 do use (pick bad_late good_late n (text ())) done
  | "lateuse" -> for n = 1 to 6000 do use (pick bad_lateuse good_lateuse n (text ())) done
  | _ -> failwith ("no case " ^ name)

let () =
  Callback.register "compare" (fun (a : int) b -> compare a b);
  Callback.register "notify" (fun () -> use (text ()));
  use (Thread.self ());
  let bad = Sys.argv.(2) = "bad" in
  List.iter (fun name -> call name bad) (String.split_on_char ',' Sys.argv.(1));
  print_endline "done"
