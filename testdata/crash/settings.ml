external split : string -> string * string = "split"

let table = ref []

let () =
  for i = 1 to 200_000 do
    table := split (Printf.sprintf "option_%d=%s" i (String.make (i mod 200) 'x')) :: !table
  done;
  Printf.printf "%d settings\n" (List.length !table)
