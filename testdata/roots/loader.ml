let () =
  Dynlink.loadfile Sys.argv.(1);
  Counted.ready ()
