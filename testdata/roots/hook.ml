external keep : bytes -> unit = "hook_keep"

let () =
  ignore (Thread.self ());
  keep (Bytes.create 5_000_000);
  Counted.ready ()
