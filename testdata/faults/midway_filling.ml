external fill : unit -> unit * unit = "midway_fill"

let () = ignore (fill ())
