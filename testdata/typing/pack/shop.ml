let () =
  print_endline "ready";
  ignore (read_line ());
  print_int (List.length !Depot.Stock.parts + Depot.Stock.counter ())
