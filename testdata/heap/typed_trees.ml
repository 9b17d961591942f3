(* A heap that nobody shaped for a benchmark: the compiler's typed trees, read from
   the .cmt files on the command line. *)
let trees = List.map Cmt_format.read_cmt (List.tl (Array.to_list Sys.argv))
let () = Timing.serve (Obj.repr trees)
