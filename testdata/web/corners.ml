(* Values that an explorer is apt to cut, garble or lose. *)

type config = { host : string; port : int }

let config = { host = "db.internal.example"; port = 5432 }
let table : (string, int * string) Hashtbl.t = Hashtbl.create 16
let numbers = List.init 100_000 (fun i -> (i, -i))
let spaced = String.concat "" [ "-> two"; "    "; "words" ]
let haystack = String.make 3_000_000 'x' ^ String.uppercase_ascii "needle" ^ String.make 2_000_000 'x'
let popular = Bytes.make 40 'p'
let fans = Array.init 12 (fun i -> (i, popular))

module A_module_with_a_name_that_is_long = struct
  module And_another_one_inside_of_the_first = struct
    type and_then_a_type_whose_name_goes_on_for_much_longer_still = { weight : float array }
  end
end

let wide =
  List.init 3000 (fun _ -> { A_module_with_a_name_that_is_long.And_another_one_inside_of_the_first.weight = Array.make 9 0. })

let () =
  for i = 0 to 4999 do Hashtbl.replace table (Printf.sprintf "key-%d" i) (i, Printf.sprintf "data-%d" i) done;
  print_endline "ready";
  ignore (input_line stdin)
