let main () =
  let table = Hashtbl.create 16 in
  for i = 1 to 3000 do
    Hashtbl.add table i (String.make 100 'x')
  done;
  at_exit (fun () -> Hashtbl.reset table)

let () =
  main ();
  print_endline "ready";
  ignore (read_line ())
