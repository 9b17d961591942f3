external arm : unit -> unit = "midway_arm"
external let_finish : unit -> unit = "midway_let_finish"
external swept : int -> bool = "midway_swept" [@@noalloc]
external address : 'a -> int = "midway_address" [@@noalloc]
external spoil : 'a -> unit = "midway_spoil" [@@noalloc]

let words = ref []
let victim = ref []

let stop_holding value =
  arm ();
  Gc.minor ();
  ignore (Sys.opaque_identity value)

(* Dead blocks that the sweep has not reached point to one that it has freed. *)
let leave_dangling_garbage () =
  Gc.set { (Gc.get ()) with max_overhead = 1_000_000 };
  let make () =
    let blocks = Array.init 200 (fun _ -> Array.make 1000 (Obj.repr 0)) in
    Array.sort (fun a b -> compare (address a) (address b)) blocks;
    Array.iter (fun block -> block.(0) <- Obj.repr blocks.(0)) blocks;
    Printf.printf "dead 0x%x\n%!" (address blocks.(199));
    address blocks.(0)
  in
  let lowest = make () in
  while not (swept lowest) do ignore (Gc.major_slice 100) done

let run = function
  | "moving" ->
    Gc.minor ();
    let fresh = List.init 100 (fun i -> "word " ^ string_of_int i) in
    words := fresh;
    stop_holding fresh
  | "spoiled" ->
    words := List.init 100 (fun i -> "word " ^ string_of_int i);
    victim := [ Sys.opaque_identity 1; 2 ];
    spoil !victim;
    Gc.minor ()
  | _ -> ()
