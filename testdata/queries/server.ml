type role = Guest | Admin | Member of int
type session = { user : string; age : float; role : role; cart : (string * int) list }

let sessions : (string, session) Hashtbl.t = Hashtbl.create 16

let () =
  for i = 0 to 399 do
    let user = [| "ada"; "bob"; "eve" |].(i mod 3) and role = [| Guest; Admin; Member i; Member i |].(i mod 4) in
    Hashtbl.add sessions ("token-" ^ string_of_int i) { user; age = float (10 * i); role; cart = [ ("tea", 1); ("mug", i) ] }
  done;
  print_endline "ready";
  ignore (read_line ())
