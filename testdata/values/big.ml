(* About a gigabyte of heap, with a small value and a long list in it. *)

let small = (String.make 3 'q', 42, 2.5)
let long = List.init 10_000_000 (fun i -> i)
let filler = Array.init 8_000_000 (fun _ -> Bytes.make 80 'x')

let () =
  print_endline "ready";
  ignore (input_char stdin)
