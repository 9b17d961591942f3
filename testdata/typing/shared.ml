(* Two functions that share a closure, and a method that waits. *)
let[@inline never] make (label : string option) (limit : int ref) =
  let rec first n = if n = 0 then label else second (n - 1)
  and second n = if n = !limit then None else first n in
  second

let second = make (Some "label") (ref 3)

class waiter =
  object (self)
    method one = 1
    method wait (n : int) = print_endline "ready"; ignore (read_line ()); self#one + n
  end

let () = ignore ((new waiter)#wait 2)
