type sale = { item : string; cents : int }

let sales = ref []

let () =
  sales := [ { item = "tea"; cents = 250 } ];
  print_endline "ready";
  ignore (input_line stdin)
