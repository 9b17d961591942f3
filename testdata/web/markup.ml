(* Text that a browser must show and not obey, at the end of a list that takes many pages. *)

type comment = { id : int; text : string }

let markup = "<img src=x onerror=\"document.title='obeyed'\"></script><b id=injected>"
let comments = List.init 100_000 (fun id -> { id; text = (if id = 60 then String.sub markup 0 69 else "fine") })

let () =
  print_endline "ready";
  ignore (input_char stdin)
