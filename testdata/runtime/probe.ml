external address : 'a -> int = "probe_address" [@@noalloc]
external malloc : unit -> int = "probe_malloc"
external keep : 'a -> 'b -> unit = "probe_keep"
external holding : 'a -> (unit -> unit) -> unit = "probe_holding"

let fact key n = Printf.printf "%s %d\n" key n
let show key v = fact key (address v)
let fresh text = Bytes.to_string (Bytes.of_string text)

(* Blocks of every size class, and some too large for any. *)
let assortment () = List.init 1500 (fun i -> Array.make (1 + (i mod 300)) i)

(* After this nothing may be allocated in the major heap, or be moved. *)
let census () =
  Gc.full_major ();
  let s = Gc.stat () in
  fact "live_blocks" s.live_blocks;
  fact "live_words" s.live_words;
  fact "heap_words" s.heap_words;
  fact "minor_collections" s.minor_collections

let ready () =
  print_endline "ready";
  ignore (read_line ())

let () = Gc.set { (Gc.get ()) with max_overhead = 1_000_000 }
