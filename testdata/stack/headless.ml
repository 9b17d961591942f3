external leave : unit -> unit = "headless_leave"

let main_has_ended () =
  let status = open_in "/proc/self/stat" in
  let ended = Scanf.sscanf (input_line status) "%_d %_s %c" (( = ) 'Z') in
  close_in status;
  ended

let survive () =
  while not (main_has_ended ()) do Thread.delay 0.01 done;
  print_endline "ready";
  ignore (input_line stdin)

let () = ignore (Thread.create survive ()); leave ()
