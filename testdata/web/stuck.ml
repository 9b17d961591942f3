(* A thread ends with the ledger locked. A second waits for that mutex, and the
   main thread waits for the second to end. *)
let ledger = Mutex.create ()
let auditing = ref false

let[@inline never] audit () =
  auditing := true;
  Mutex.lock ledger;
  Mutex.unlock ledger

let () =
  Thread.join (Thread.create Mutex.lock ledger);
  let auditor = Thread.create audit () in
  while not !auditing do Thread.delay 0.001 done;
  print_endline "ready";
  Thread.join auditor
