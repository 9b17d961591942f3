(* Stops while a pool that an ended domain left behind is being swept. The pool is
   then on no list, and names no owner. The other blocks in it are alive. *)
type handle

external make : bool -> handle = "adopted_make"

let count = 4000
let handles = Domain.join (Domain.spawn (fun () -> Array.init count (fun i -> Some (make (i = count / 2)))))

let () =
  (* Allocating in their size takes over the pools. *)
  ignore (Sys.opaque_identity (List.init count (fun _ -> make false)));
  handles.(count / 2) <- None;
  Printf.printf "handles %d\n%!" (count - 1);
  Gc.full_major ()
