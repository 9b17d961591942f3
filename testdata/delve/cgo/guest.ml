let[@inline never] describe name = (name, [ String.length name; 2 ])
let () = Callback.register "describe" describe
