(* An endless mixture of all that moves the stack pointer in its own way:
   allocation, exceptions, calls of C with and without a frame descriptor,
   callbacks and deep recursion. *)
external call : (unit -> unit) -> unit = "stub_call"

let table = Array.make 64 []
let rec sum n = if n = 0 then 0 else n + sum (n - 1)

let[@inline never] raising i =
  (try if i land 1 = 0 then raise Exit else raise_notrace Exit with Exit -> ());
  (try ignore (int_of_string "x") with Failure _ -> ());
  try table.(i + 64) <- [] with Invalid_argument _ -> ()

let[@inline never] allocating i =
  try table.(i land 63) <- List.init 20 (fun j -> (j, float i)) with Exit -> ()

let step i =
  raising i;
  allocating i;
  ignore (Sys.opaque_identity (Hashtbl.hash i + sum 30 + truncate (sin (float i))));
  call (fun () -> allocating i; raising i);
  if i land 63 = 0 then ignore (Sys.time ());
  if i land 0xffff = 0 then Gc.major ()

let[@inline never] forever each =
  Printexc.record_backtrace true;
  for i = 0 to max_int do step i; each i done
