(* Writes past the end of four buffers that only a frame holds. *)
let[@inline never] spoilt () =
  let buffer = Bytes.make 12 '.' in
  Bytes.unsafe_fill buffer 0 16 'X';
  buffer

let[@inline never] serve () =
  let buffers = Array.init 4 (fun _ -> spoilt ()) in
  print_endline "ready";
  ignore (read_line ());
  Array.length (Sys.opaque_identity buffers)

let () = print_int (serve ())
