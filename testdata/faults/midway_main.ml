let () =
  Midway.run Sys.argv.(1);
  if Sys.argv.(1) = "sweeping" then begin
    Midway.leave_dangling_garbage ();
    Midway.stop_holding (ref 0)
  end
