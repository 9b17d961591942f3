(* Its keys differ only past the ten values that Hashtbl.hash looks at. It stops
   in the middle of a walk, so that the stack points into the one bucket. *)
type part = { label : string; count : int }

let table : (int list, string) Hashtbl.t = Hashtbl.create 16
let hidden = ref (Obj.repr ())

let helper s = String.length s + 1

let first_line s =
  let n = helper s in
  print_int n;
  print_newline ()

(* At the top level, flambda would keep the array in a block of known type. *)
let[@inline never] hide () =
  hidden := Obj.repr (Array.init 100 (fun count -> { label = string_of_int count; count = count + 1 }))

let () =
  for i = 1 to 4000 do
    Hashtbl.add table (List.init 12 Fun.id @ [ i ]) (String.make 100 'x')
  done;
  hide ();
  let seen = ref 0 in
  table
  |> Hashtbl.iter (fun _ _ ->
         incr seen;
         if !seen = 2000 then (
           print_endline "ready";
           ignore (read_line ())))
