(* Values that JSON has no form for, and collections that only OCaml 5 has. *)
type node = { name : string; mutable next : node option }

let latin1 = [ "caf\xe9"; "\x1b[2J\xc2\x9b" ]
let floats = (nan, infinity, neg_infinity, -0., 1e300)
let ring = { name = "a"; next = None }
let rec circle = 1 :: 2 :: circle
let actions = [ (fun n -> n + 1) ]
let hidden = (1, Obj.repr (true, "text", [ Ok 1; Error 2 ]))
let failure = Failure "no"
let weak = Weak.create 2
let growing = Dynarray.init 5000 (fun i -> { name = string_of_int i; next = None })

let () =
  ring.next <- Some ring;
  Weak.set weak 1 (Some ring.name);
  Dynarray.truncate growing 4000;
  print_endline "ready";
  ignore (read_line ())
