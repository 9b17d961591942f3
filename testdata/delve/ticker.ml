exception Odd of int

let[@inline never] halve (n : int) = if n mod 2 = 1 then raise (Odd n) else Some (n / 2)

let () =
  print_endline "ready";
  while true do
    for n = 1 to 4 do
      (try ignore (halve n) with Odd _ -> ());
      Unix.sleepf 0.005
    done
  done
