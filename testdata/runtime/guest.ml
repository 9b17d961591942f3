let table = Probe.fresh "held by a plugin"
let constant = "constant of a plugin"

let () =
  Gc.full_major ();
  Probe.show "table" table;
  Probe.show "constant" constant
