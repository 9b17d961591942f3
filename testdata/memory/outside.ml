(* Holds memory outside the heap in every way, and prints how much each takes. *)
type store
type cursor
type twin

external taken : unit -> int = "outside_taken"
external store : int -> store = "outside_store"
external cursor : store -> int -> cursor = "outside_cursor"
external twins : int -> twin * twin = "outside_twins"
external tagged : int -> int = "outside_tagged"
external remember : int -> unit = "outside_remember"
external leak : int -> unit = "outside_leak"
external fragment : int -> int -> store = "outside_fragment"
external map : int -> unit = "outside_map"
external overrun : unit -> nativeint = "outside_overrun"

let fact key n = Printf.printf "%s %d\n" key n

let measure key f =
  let x = f () in
  fact key (taken ());
  x

let repeat n f = for _ = 1 to n do f () done

let ready () =
  print_endline "ready";
  ignore (read_line ())

let db = measure "db" (fun () -> store 100_000)
let cursors = measure "cursors" (fun () -> Array.init 200 (fun _ -> cursor db 20_000))
let pair = measure "pair" (fun () -> twins 90_000)
let bare = measure "bare" (fun () -> Sys.opaque_identity (ref (tagged 80_000)))
let () = measure "cache" (fun () -> repeat 100 (fun () -> remember 10_000))
let () = measure "leaked" (fun () -> repeat 1000 (fun () -> leak 3000))

let samples =
  let a = Bigarray.(Array1.create char c_layout 2_000_000) in
  Bigarray.Array1.fill a 'a';
  a

let untouched = Bigarray.(Array1.create char c_layout 50_000_000)
let blank = Bytes.create 50_000_000

let () =
  let _, writer = Unix.pipe () in
  repeat 50 (fun () -> output_string (Unix.out_channel_of_descr writer) "never flushed");
  fact "channels" 50

let mapped =
  let file = Unix.openfile "table.bin" [ O_RDWR; O_CREAT ] 0o600 in
  let a = Bigarray.array1_of_genarray (Unix.map_file file Bigarray.char Bigarray.c_layout true [| 1 lsl 20 |]) in
  Bigarray.Array1.fill a 'm';
  a

let () = map (1 lsl 20)
let sleepers = List.init 3 (fun _ -> Thread.create Unix.sleep 100_000)
let () = Gc.full_major (); Gc.full_major ()
let sparse = measure "sparse" (fun () -> fragment 500 20_000)

let () =
  Gc.minor ();
  measure "dropped" (fun () -> repeat 50 (fun () -> ignore (Sys.opaque_identity (cursor db 30_000))));
  ready ();
  Printf.printf "overrun 0x%nx\n" (overrun ());
  ready ()
