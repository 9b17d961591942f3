let state = Chores.create ()
let alarms = ref []

let () =
  Sys.set_signal Sys.sigprof (Signal_handle (fun n -> alarms := [ n ]));
  ignore (Unix.setitimer ITIMER_PROF { it_interval = 0.002; it_value = 0.002 });
  print_endline "ready";
  let between i = if i land 63 = 0 then Thread.yield () in
  while true do
    let helpers = List.init 2 (fun _ -> Thread.create (Chores.work ~between (Chores.create ())) 2000) in
    Chores.work ~between state 10_000;
    List.iter Thread.join helpers
  done
